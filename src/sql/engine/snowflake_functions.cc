// Each function looks at the types of its arguments, and becomes SQL of DuckDB's functions and our kernels.
#include "lakewake/sql/engine/snowflake_functions.h"

#include <duckdb/common/types/decimal.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakewake/base/error.h"
#include "lakewake/sql/engine/call_expansion.h"
#include "lakewake/sql/engine/path_checks.h"
#include "lakewake/sql/engine/path_values.h"
#include "lakewake/sql/engine/snowflake_kernels.h"
#include "lakewake/sql/engine/variant_casts.h"
#include "lakewake/sql/snowflake/number_format.h"
#include "lakewake/sql/snowflake/time_format.h"
#include "lakewake/sql/syntax/date_parts.h"

namespace lakewake::sql {
namespace {

using Expanded = CallExpansion::Expression;
using TypeId = duckdb::LogicalTypeId;

bool HasType(const CallExpansion& call, size_t argument, std::initializer_list<TypeId> types) {
  if (call.TypeOf(argument).id() == TypeId::UNKNOWN) throw duckdb::ParameterNotResolvedException();
  return std::ranges::count(types, call.TypeOf(argument).id()) > 0;
}

bool HoldsText(const CallExpansion& call, size_t argument) {
  return HasType(call, argument, {TypeId::VARCHAR, TypeId::ENUM, TypeId::SQLNULL});
}
bool HoldsInstant(const CallExpansion& call, size_t argument) {
  return HasType(call, argument, {TypeId::TIMESTAMP_TZ, TypeId::TIMESTAMP_TZ_NS});
}
bool HoldsDateOrTimestamp(const CallExpansion& call, size_t argument) {
  return HoldsInstant(call, argument) ||
         HasType(call, argument,
                 {TypeId::DATE, TypeId::TIMESTAMP, TypeId::TIMESTAMP_SEC, TypeId::TIMESTAMP_MS, TypeId::TIMESTAMP_NS});
}

// A value of the type JSON loses its quotes.
std::string AsText(const CallExpansion& call, size_t argument) {
  const std::string name = CallExpansion::Argument(argument);
  return call.TypeOf(argument).IsJSONType() ? fmt::format("{}({})", kJsonValueKernel, name) : name + "::VARCHAR";
}

int64_t WholeConstant(const CallExpansion& call, size_t argument, std::string_view what, int64_t lowest,
                      int64_t highest) {
  const std::optional<duckdb::Value> given =
      call.TypeOf(argument).IsIntegral() ? call.ConstantOf(argument) : std::nullopt;
  if (!given || given->IsNull() || given->GetValue<int64_t>() < lowest || given->GetValue<int64_t>() > highest)
    call.Refuse(argument, fmt::format("The {} is a constant from {} to {}.", what, lowest, highest));
  return given->GetValue<int64_t>();
}

// Lets `body` call a text `given` any number of times. An error in working that text out is none of the body's.
std::string WithGiven(const std::string& text, const std::string& body) {
  return fmt::format("list_transform([{}], lambda given: {})[1]", text, body);
}

// JSON

std::string AsDocument(const CallExpansion& call) {
  const duckdb::LogicalType& type = call.TypeOf(0);
  const std::string name = CallExpansion::Argument(0);
  // The objects and arrays that a path gives are valid, so anything else was a string.
  if (IsPathValue(type)) return fmt::format("{}({})", kDocumentKernel, name);
  if (HasType(call, 0, {TypeId::VARCHAR, TypeId::SQLNULL})) return name + "::VARCHAR";
  // DuckDB would take the numbers of a variant inside another value through a double.
  if (HoldsVariantStruct(type) && !IsVariantStruct(type))
    call.Refuse(0, "This value has a variant inside it. Start the path at the variant, as in event.payload:id.");
  if (!HasType(call, 0, {TypeId::STRUCT, TypeId::LIST, TypeId::ARRAY, TypeId::MAP, TypeId::VARIANT}))
    call.Refuse(0, fmt::format("A path or FLATTEN goes into JSON text, a struct, a list or a map, and this is {}.",
                               type.ToString()));
  return name + "::JSON::VARCHAR";
}

// The arguments from `first` on, each after a comma.
std::string AsSteps(const CallExpansion& call, size_t first) {
  std::string steps;
  for (size_t i = first; i < call.size(); ++i) {
    const duckdb::LogicalType& type = call.TypeOf(i);
    if (HoldsText(call, i)) {
      steps += fmt::format(", '{}' || {}", kKeyMark, AsText(call, i));
    } else if (type.IsIntegral() || (type.id() == TypeId::DECIMAL && duckdb::DecimalType::GetScale(type) == 0)) {
      steps += ", " + AsText(call, i);
    } else {
      call.Refuse(i, "The brackets of a path hold a key or a whole number.");
    }
  }
  return steps;
}

Expanded ExpandPath(CallExpansion& call) {
  return call.Cast(call.Become(fmt::format("{}({}{})", kJsonValueKernel, AsDocument(call), AsSteps(call, 1))),
                   PathValueType());
}

Expanded ExpandFlatten(CallExpansion& call) {
  constexpr size_t kFirstStep = 5;
  std::string flags;
  for (size_t i = 1; i < kFirstStep; ++i) flags += ", " + CallExpansion::Argument(i);
  const std::string rows =
      fmt::format("{}({}{}{})", kJsonRowsKernel, AsDocument(call), flags, AsSteps(call, kFirstStep));
  return call.Cast(call.Become(rows), FlattenedRowsType(PathValueType()));
}

std::string TextToParse(const CallExpansion& call) {
  return call.TypeOf(0).IsNested() ? AsDocument(call) : CallExpansion::Argument(0) + "::VARCHAR";
}

Expanded ExpandParseJson(CallExpansion& call) {
  return call.Become(fmt::format("{}({})", kParseJsonKernel, TextToParse(call)));
}

Expanded ExpandTryParseJson(CallExpansion& call) {
  return call.Become(WithGiven(TextToParse(call), fmt::format("TRY({}(given))", kParseJsonKernel)));
}

// Dates and times

// The format of a text, which is the argument `format` if the call has that many.
std::string TimeFormatSql(const CallExpansion& call, size_t text, std::optional<size_t> format) {
  if (!format || *format >= call.size()) return "'AUTO'";
  if (!HoldsText(call, *format))
    call.Refuse(*format, "A format is text, such as 'DD/MM/YYYY'. A scale follows only a number.");
  if (!HoldsText(call, text) && !call.TypeOf(text).IsIntegral()) call.Refuse(text, "Only text is read by a format.");
  try {
    if (const auto model = call.ConstantOf(*format); model && !model->IsNull())
      const TimeFormat checked(model->ToString());
  } catch (const DataError& error) {
    call.Refuse(*format, error.what());
  }
  return AsText(call, *format);
}

// The kernel's struct for a text.
std::string ReadTimeSql(const CallExpansion& call, size_t text, std::optional<size_t> format = std::nullopt) {
  return fmt::format("{}({}, {})", kReadTimeKernel, AsText(call, text), TimeFormatSql(call, text, format));
}

// An instant becomes a TIMESTAMP in the session's zone, as it does in a cast.
std::string TimeOfText(const std::string& read, std::string_view type) {
  return fmt::format("list_transform([{0}], lambda written: coalesce(written.instant::{1}, written.clock::{1}))[1]",
                     read, type);
}

std::string AsTime(const CallExpansion& call, size_t argument, std::string_view type_of_text = "TIMESTAMP") {
  if (HoldsText(call, argument)) return TimeOfText(ReadTimeSql(call, argument), type_of_text);
  if (!HoldsDateOrTimestamp(call, argument) && !HasType(call, argument, {TypeId::TIME}))
    call.Refuse(argument, fmt::format("Expected a date, a time or a timestamp, and this is {}.",
                                      call.TypeOf(argument).ToString()));
  return CallExpansion::Argument(argument);
}

std::string_view DatePartOf(const CallExpansion& call) {
  const std::optional<duckdb::Value> spelling = call.ConstantOf(0);
  const auto unit = spelling ? FindDatePart(spelling->ToString()) : std::nullopt;
  if (!unit)
    call.Refuse(0,
                "The part is one of year, quarter, month, week, day, hour, minute, second, millisecond, microsecond "
                "and nanosecond.");
  return *unit;
}

bool IsPartOfDay(std::string_view unit) { return unit == "hour" || unit == "minute" || unit.ends_with("second"); }

Expanded ExpandDateAdd(CallExpansion& call) {
  const std::string_view unit = DatePartOf(call);
  const std::string time = AsTime(call, 2);
  if (!HoldsText(call, 1) && !call.TypeOf(1).IsNumeric()) call.Refuse(1, "Expected the number of parts to add.");
  if (HasType(call, 2, {TypeId::TIME}) && (!IsPartOfDay(unit) || unit == "nanosecond"))
    call.Refuse(0, "A TIME takes the parts from hour to microsecond.");
  const std::string count = CallExpansion::Argument(1);
  if (unit == "nanosecond") {
    if (HoldsInstant(call, 2)) call.Refuse(0, "Nanoseconds are added only to a timestamp without a zone.");
    return call.Become(fmt::format("make_timestamp_ns(epoch_ns({}) + {}::BIGINT)", time, count));
  }
  // DuckDB's milliseconds and seconds are doubles, which would keep a fraction.
  const std::string interval = fmt::format("to_{}s({}::{})", unit, count, IsPartOfDay(unit) ? "BIGINT" : "INTEGER");
  const bool stays_date = HasType(call, 2, {TypeId::DATE}) && !IsPartOfDay(unit);
  return call.Become(fmt::format("({} + {}){}", time, interval, stays_date ? "::DATE" : ""));
}

// Counts the starts of a part that lie between two times. A week starts on Monday.
Expanded ExpandDateDiff(CallExpansion& call) {
  const std::string_view unit = DatePartOf(call);
  const std::string_view type = HoldsInstant(call, 1) || HoldsInstant(call, 2) ? "TIMESTAMPTZ" : "TIMESTAMP";
  const std::string from = AsTime(call, 1, type);
  const std::string to = AsTime(call, 2, type);
  const bool has_time = HasType(call, 1, {TypeId::TIME}) || HasType(call, 2, {TypeId::TIME});
  if (has_time && (call.TypeOf(1) != call.TypeOf(2) || !IsPartOfDay(unit)))
    call.Refuse(1, "A TIME is compared only with another, in hours or a smaller part.");
  if (unit == "nanosecond") {
    const auto count = [&](size_t argument, const std::string& time) {
      return fmt::format("epoch_ns({}{})", time,
                         type == "TIMESTAMP" || HoldsInstant(call, argument) ? "" : "::TIMESTAMPTZ_NS");
    };
    return call.Become(count(2, to) + " - " + count(1, from));
  }
  if (has_time) return call.Become(fmt::format("date_diff('{}', {}, {})", unit, from, to));
  const auto start = [&](const std::string& time) { return fmt::format("date_trunc('{}', {}::{})", unit, time, type); };
  if (unit == "week") return call.Become(fmt::format("date_diff('day', {}, {}) // 7", start(from), start(to)));
  return call.Become(fmt::format("date_diff('{}', {}, {})", unit, start(from), start(to)));
}

// DuckDB has this call too. It takes no text, but for one literal beside a date or a time.
Expanded ExpandDateDiffOfQuotedPart(CallExpansion& call) {
  const auto is_text = [&call](size_t at) {
    return call.TypeOf(at).id() == TypeId::VARCHAR && !call.TypeOf(at).IsJSONType();
  };
  const bool has_text = (is_text(1) && (is_text(2) || !call.IsLiteral(1))) || (is_text(2) && !call.IsLiteral(2));
  return has_text ? ExpandDateDiff(call) : call.PassTo("datediff");
}

Expanded ExpandToDate(CallExpansion& call) {
  if (call.size() > 1 || HoldsText(call, 0)) return call.Become(ReadTimeSql(call, 0, 1) + ".clock::DATE");
  if (!HoldsDateOrTimestamp(call, 0))
    call.Refuse(0,
                "TO_DATE takes text, a date or a timestamp. Give a number to TO_TIMESTAMP first, or add its format.");
  return call.Become(CallExpansion::Argument(0) + "::DATE");
}

Expanded ExpandTryToDate(CallExpansion& call) {
  if (call.size() == 1 && !HoldsText(call, 0)) return ExpandToDate(call);
  return call.Become(WithGiven(
      AsText(call, 0), fmt::format("TRY({}(given, {})).clock::DATE", kReadTimeKernel, TimeFormatSql(call, 0, 1))));
}

// Whether DuckDB's own to_timestamp takes the one argument, as seconds. Text that counts more than a thousand years
// of them is in a smaller unit.
bool IsSecondsForDuckDb(const CallExpansion& call) {
  if (call.TypeOf(0).id() == TypeId::UNKNOWN) return true;
  if (!HoldsText(call, 0)) return !HoldsDateOrTimestamp(call, 0);
  const std::optional<duckdb::Value> literal = call.IsLiteral(0) ? call.ConstantOf(0) : std::nullopt;
  const auto seconds = literal ? literal->DefaultTryCastAs(duckdb::LogicalType::DOUBLE) : std::nullopt;
  return seconds && (seconds->IsNull() || std::abs(seconds->GetValue<double>()) < kLargestEpochSeconds);
}

Expanded ExpandToTimestampNtz(CallExpansion& call) {
  constexpr int64_t kMicrosecondDigits = 6;
  constexpr int64_t kNanosecondDigits = 9;
  const std::string value = CallExpansion::Argument(0);
  if (call.size() == 1 && HasType(call, 0, {TypeId::TIMESTAMP_NS, TypeId::TIMESTAMP_TZ_NS}))
    return call.Become(value + "::TIMESTAMP_NS");
  if (call.size() == 1 && HoldsDateOrTimestamp(call, 0)) return call.Become(value + "::TIMESTAMP");
  if (HoldsText(call, call.size() - 1)) return call.Become(TimeOfText(ReadTimeSql(call, 0, 1), "TIMESTAMP"));
  const int64_t scale = call.size() == 1 ? 0 : WholeConstant(call, 1, "scale", 0, kNanosecondDigits);
  if (!HoldsText(call, 0) && !call.TypeOf(0).IsNumeric())
    call.Refuse(
        0, call.size() == 1 ? "Expected text, a date, a timestamp or a number." : "A scale follows only a number.");
  const bool has_nanoseconds = scale > kMicrosecondDigits;
  const std::string zeros((has_nanoseconds ? kNanosecondDigits : kMicrosecondDigits) - scale, '0');
  return call.Become(
      fmt::format("make_timestamp{}(({}::DECIMAL(38, 9) * 1{})::BIGINT)", has_nanoseconds ? "_ns" : "", value, zeros));
}

Expanded ExpandToTimestamp(CallExpansion& call) {
  return call.size() == 1 && IsSecondsForDuckDb(call) ? call.PassTo("to_timestamp") : ExpandToTimestampNtz(call);
}

// What a path goes through before it is cast to a date or a timestamp.
Expanded ExpandReadDate(CallExpansion& call) {
  return HoldsText(call, 0) ? ExpandToDate(call) : call.Become(CallExpansion::Argument(0));
}

Expanded ExpandReadTimestamp(CallExpansion& call) {
  return call.Become(HoldsText(call, 0) ? AsTime(call, 0) : CallExpansion::Argument(0));
}

// Numbers

Expanded ExpandDiv0(CallExpansion& call) {
  for (const size_t argument : {0, 1}) {
    if (!HoldsText(call, argument) && !call.TypeOf(argument).IsNumeric())
      call.Refuse(argument, "DIV0 divides numbers.");
  }
  return call.Become(
      fmt::format("{}({}::DOUBLE, {}::DOUBLE)", kDivideKernel, CallExpansion::Argument(0), CallExpansion::Argument(1)));
}

template <bool kGivesNull>
Expanded ExpandToNumber(CallExpansion& call) {
  constexpr int64_t kWidest = duckdb::Decimal::MAX_WIDTH_DECIMAL;
  const bool has_format = call.size() > 1 && HoldsText(call, 1);
  const size_t first_size = has_format ? 2 : 1;
  if (call.size() > first_size + 2) call.Refuse(1, "A format is text, such as '9,999.99'.");
  const int64_t precision =
      call.size() > first_size ? WholeConstant(call, first_size, "precision", 1, kWidest) : kWidest;
  const int64_t scale = call.size() > first_size + 1 ? WholeConstant(call, first_size + 1, "scale", 0, precision) : 0;
  // DuckDB's cast alone would take 1_000 too.
  std::string pattern = R"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)";
  if (has_format) {
    const std::optional<duckdb::Value> model = call.ConstantOf(1);
    if (!model) call.Refuse(1, "The format is a constant.");
    try {
      pattern = PatternOfNumberFormat(model->ToString());
    } catch (const DataError& error) {
      call.Refuse(1, error.what());
    }
  }
  const auto number_in = [&](const std::string& text) {
    const std::string number = fmt::format(R"(regexp_extract({}, '^\s*({})\s*$', 1))", text, pattern);
    return has_format ? fmt::format("regexp_replace({}, '[ ,$]', '', 'g')", number) : number;
  };
  const std::string type = fmt::format("DECIMAL({}, {})", precision, scale);
  if (kGivesNull) return call.Become(fmt::format("TRY_CAST({} AS {})", number_in(AsText(call, 0)), type));
  // Text that does not fit gets a remark, which makes the cast fail and is shown in its error.
  return call.Become(WithGiven(AsText(call, 0),
                               fmt::format("coalesce(nullif({}, ''), given || ' (not in the format of TO_NUMBER)')::{}",
                                           number_in("given"), type)));
}

template <Expanded (*kExpand)(CallExpansion&)>
void RegisterExpanded(duckdb::ExtensionLoader& loader, std::string_view name, size_t arguments) {
  loader.RegisterFunction(ExpandedFunction(fmt::format("{}{}", kSnowflakePrefix, name), arguments,
                                           [](duckdb::FunctionBindExpressionInput& input) {
                                             CallExpansion call(input);
                                             return kExpand(call);
                                           }));
}

}  // namespace

void RegisterSnowflakeFunctions(Engine& engine) {
  duckdb::ExtensionLoader loader(*engine.client().db, "lakewake");
  RegisterSnowflakeKernels(loader);
  RegisterPathValues(loader);
  RegisterPathChecks(loader);
  RegisterExpanded<ExpandPath>(loader, "get_path", 1);
  RegisterExpanded<ExpandFlatten>(loader, "flatten", 5);
  RegisterExpanded<ExpandParseJson>(loader, "parse_json", 1);
  RegisterExpanded<ExpandTryParseJson>(loader, "try_parse_json", 1);
  for (const char* name : {"dateadd", "timestampadd"}) RegisterExpanded<ExpandDateAdd>(loader, name, 3);
  for (const char* name : {"datediff", "timestampdiff"}) RegisterExpanded<ExpandDateDiff>(loader, name, 3);
  RegisterExpanded<ExpandDateDiffOfQuotedPart>(loader, "quoted_datediff", 3);
  RegisterExpanded<ExpandToDate>(loader, "to_date", 1);
  RegisterExpanded<ExpandTryToDate>(loader, "try_to_date", 1);
  RegisterExpanded<ExpandReadDate>(loader, "read_date", 1);
  RegisterExpanded<ExpandToTimestampNtz>(loader, "to_timestamp_ntz", 1);
  RegisterExpanded<ExpandToTimestamp>(loader, "to_timestamp", 1);
  RegisterExpanded<ExpandReadTimestamp>(loader, "read_timestamp", 1);
  RegisterExpanded<ExpandDiv0>(loader, "div0", 2);
  RegisterExpanded<ExpandToNumber<false>>(loader, "to_number", 1);
  RegisterExpanded<ExpandToNumber<true>>(loader, "try_to_number", 1);
}

}  // namespace lakewake::sql
