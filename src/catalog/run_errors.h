#pragma once

#include "lakewake/catalog/catalog.h"

namespace lakewake {

// The error of a failed task, refresh or sink run may quote a row's value. This replaces every such message by a note,
// in one transaction. The runs still count as failed.
void EraseRunErrors(Catalog& catalog);

}  // namespace lakewake
