// The one rule by which a value gets the type of its column, in every statement that writes.
//
// A value that holds no text is cast as DuckDB casts it, but may lose no field of a struct. Text, at any depth of a
// nested value, is read more strictly, because the plain cast guesses: it drops the offset of a time, takes BST for
// Bangladesh, takes 31/01/26 for the year 31 and makes 2 of '1.5'. The engine has the two functions that the SQL calls
// (`engine/text_casts.h`).
#pragma once

#include <span>
#include <string>

#include "lakewake/base/schema.h"
#include "lakewake/sql/statements/writes/date_spellings.h"
#include "lakewake/sql/syntax/composer.h"

namespace lakewake::sql {

constexpr const char* kStoreFunction = "lakewake_store";
constexpr const char* kProblemFunction = "lakewake_store_problem";

// How text is spelled. The defaults are those of INSERT.
struct TextFormats {
  std::string date;  // As for strptime. Without one, any spelling that has only one meaning is read.
  std::string timestamp;
  DayOrder day_order = DayOrder::kUnknown;
  std::string binary = "escape";  // Or "hex". If it is empty, text that could be either is refused.
  std::string thousands;          // What stands between the groups of a number's digits.
  bool has_decimal_commas = false;
  bool blank_is_null = false;  // In a column that is not text.
  bool is_csv = false;         // An error may then advise the options of CSV.
  // Text is refused if a decimal, a date or a timestamp would lose some of its digits. For a whole number it always is.
  bool is_exact = false;

  // The arguments that follow the column's name in a call of the functions.
  static TextFormats FromArguments(std::span<const std::string> arguments);
};

// SQL for `value` in the type of `column`. It binds to no work at all if the value has that type, and to a plain cast
// if it holds no text. A value that does not fit is a DataError that names the column.
std::string StoredSql(const std::string& value, const Field& column, const TextFormats& formats = {});
// The same for an expression of the user's.
void ComposeStored(Composer& query, Tokens value, const Field& column);

// SQL for the message with which StoredSql would fail, or NULL if it would not.
std::string ProblemSql(const std::string& value, const Field& column, const TextFormats& formats = {});

}  // namespace lakewake::sql
