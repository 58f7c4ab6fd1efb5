// A Delta table that is put back from a copy keeps its uuid, and gives its old version numbers to new commits. So
// whoever remembers a version remembers one of its files too.
#pragma once

#include <string>

#include "lakewake/formats/table.h"

namespace lakewake {

// The first file of a commit, or of the nearest one before it that has files. Empty if that is not known, and for a
// table that never uses an id twice.
std::string NearestFirstFile(const Table& table, Bound version);

// Whether `version` is known to be another commit than the one whose NearestFirstFile was `first_file`.
bool WasPutBack(const Table& table, Bound version, const std::string& first_file);

// Whether the table's history ends before `version`, as it does after it was put back to a shorter one.
bool EndsBefore(const Table& table, Bound version);

}  // namespace lakewake
