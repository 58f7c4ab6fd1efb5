#include "lakewake/sql/statements/definitions/delta_uuids.h"

#include <fmt/format.h>

#include <algorithm>

#include "lakewake/base/text.h"

namespace lakewake::sql {
namespace {

bool DeclaresUuid(const Field& field) {
  return field.role == Field::Role::kUuid || std::ranges::any_of(field.children, DeclaresUuid);
}

}  // namespace

void WarnOfUuidsAsText(StatementContext& context, std::string_view format, std::span<const Field> columns) {
  if (!EqualsIgnoringCase(format, "delta")) return;
  for (const Field& column : columns) {
    if (!DeclaresUuid(column)) continue;
    context.Warn(fmt::format(
        "Delta has no UUID type, so column '{}' holds plain text, in which letter case matters. Cast values to UUID "
        "when you write or compare them.",
        column.name));
  }
}

}  // namespace lakewake::sql
