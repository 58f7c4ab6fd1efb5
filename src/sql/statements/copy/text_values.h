// SQL that reads a value from the text of a CSV or JSON file, where a plain cast would guess: it takes 31/01/26 for
// the year 31, drops a time's offset, takes hexadecimal for its letters, and does not know JSON's escapes.
#pragma once

#include <optional>
#include <string>

#include "lakewake/base/schema.h"

namespace lakewake::sql {

// The options of COPY. Each is empty if it was not given.
struct TextFormats {
  std::string date;
  std::string timestamp;
  std::string binary;  // "hex" or "escape"
};

// `text` is SQL for a VARCHAR. Nothing if a plain cast will do.
std::optional<std::string> ReadFromText(const std::string& text, const Field& column, const TextFormats& formats);

}  // namespace lakewake::sql
