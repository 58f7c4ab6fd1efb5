// Refuses a batch whose own values show that its rows would be put in the wrong order, or with the wrong key.
#pragma once

#include "lakewake/pipelines/apply/destination.h"
#include "lakewake/pipelines/apply/event_memory.h"

namespace lakewake::pipelines {

// Throws DataError if
//
//   - a key has two sequence values that are numbers held as text, and sort otherwise than the numbers do,
//   - a Debezium event has an earlier position than another of its key, and yet happened well after it, or
//   - a Debezium delete has placeholders for its key, and so names no row.
void RequireSoundEvents(const Batch& batch, const Destination& destination, const EventMemory& memory);

}  // namespace lakewake::pipelines
