// Turns what a file stores into what the schema asks for: matches fields, fills in absent ones, widens types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/schema.h"

namespace lakewake {

// A field that has one value in a whole file, because the table is partitioned by it.
struct Constant {
  std::string stable_name;
  Literal value;
};
using Constants = std::vector<Constant>;

// Marks a stored field with its id, as Arrow's Parquet reader does.
std::shared_ptr<arrow::Field> WithFieldId(const std::shared_ptr<arrow::Field>& field, std::optional<int32_t> id);

// The index of the stored field that `wanted` is read from. Nothing if there is none, or if it is a constant.
std::optional<int> FindStored(const arrow::FieldVector& stored, const Field& wanted, const Constants& constants);

// The value of a field that is not read from the file, and `length` copies of it.
const Literal& AbsentValue(const Field& wanted, const Constants& constants);
ArrayPtr FillAbsent(const Field& wanted, const Constants& constants, int64_t length);

// Throws UnsupportedError if `stored` has a type that cannot be read as `wanted` without loss.
ArrayPtr Conform(const ArrayPtr& stored, const Field& wanted, const Constants& constants);

}  // namespace lakewake
