// Delta has no type for UUIDs, so a column that is declared as one becomes a column of text.
#pragma once

#include <span>
#include <string_view>

#include "lakewake/base/schema.h"
#include "lakewake/sql/binding/statement_context.h"

namespace lakewake::sql {

// Warns of each of the new `columns` that holds UUIDs, if `format` is Delta.
void WarnOfUuidsAsText(StatementContext& context, std::string_view format, std::span<const Field> columns);

}  // namespace lakewake::sql
