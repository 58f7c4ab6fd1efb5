#pragma once

#include "lakewake/formats/delta/log_state.h"

namespace lakewake::delta {

// Writes a classic checkpoint of a state that has its files, unless there is one.
void WriteCheckpoint(Storage& storage, const LogListing& listing, const LogState& state);

}  // namespace lakewake::delta
