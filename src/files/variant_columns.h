// Reads a stored variant column, shredded or not, in the canonical encoding. Equal values then have equal bytes, so
// nothing above this layer needs to know variants in order to compare them.
#pragma once

#include "lakewake/base/schema.h"

namespace lakewake {

// Throws UnsupportedError if the column is not laid out as Parquet's specification of shredding says, and MalformedData
// if a value is damaged.
ArrayPtr ReadVariants(const arrow::StructArray& stored, const Field& wanted);

// Whether the field is a variant, or has one among its descendants.
bool HoldsVariant(const Field& field);

}  // namespace lakewake
