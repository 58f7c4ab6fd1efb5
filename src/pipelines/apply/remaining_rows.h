#pragma once

#include "lakewake/pipelines/apply/batch.h"

namespace lakewake::pipelines {

// A stream's delete ends its key only if no other row of the stream's source has that key. This keeps the frames
//
//   lakewake$ended      the batch's rows that are a stream's delete, and the last of their key
//   lakewake$remaining  the rows of the table or view that have such a key, with its own columns
//
// and returns whether the second has any. It is false if the source is a query.
bool KeepRemainingRows(const Batch& batch);

}  // namespace lakewake::pipelines
