#include "lakewake/sql/snowflake/time_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"

namespace lakewake::sql {

enum class TimeFormat::Field : uint8_t {
  kLiteral,
  kYear,
  kShortYear,
  kMonth,
  kMonthName,
  kDay,
  kWeekday,
  kHour,
  kHourOf12,
  kMeridiem,
  kMinute,
  kSecond,
  kFraction,
  kOffsetHours,
  kOffsetMinutes
};

// Takes the fields of one text from its start. Each method that returns a bool tells whether the text fitted.
class TimeFormat::Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  bool Take(std::span<const Element> elements) {
    return std::ranges::all_of(elements, [this](const Element& element) { return Take(element); });
  }

  // What may follow a date in AUTO: a time of any precision, and then an offset.
  bool TakeAnyTime() {
    if (rest_.empty()) return true;
    if ((!Skip("T") && !SkipSpaces()) || !Take({Field::kHour})) return false;
    if (Skip(":") && (!Take({Field::kMinute}) || (Skip(":") && !Take({Field::kSecond})))) return false;
    if (Skip(".") && !Take({Field::kFraction})) return false;
    SkipSpaces();
    if (Take({Field::kMeridiem})) SkipSpaces();
    if (Skip("Z") || Skip("UTC") || Skip("GMT")) has_offset_ = true;
    if (has_offset_ || (!rest_.starts_with('+') && !rest_.starts_with('-'))) return true;
    if (!Take({Field::kOffsetHours})) return false;
    return (!Skip(":") && rest_.empty()) || Take({Field::kOffsetMinutes});
  }

  bool has_full_year() const { return year_digits_ == 4; }

  // Nothing if text is left over, or the time does not exist.
  std::optional<WrittenTime> Finish() const {
    const std::chrono::year_month_day date{std::chrono::year(year_), std::chrono::month(static_cast<unsigned>(month_)),
                                           std::chrono::day(static_cast<unsigned>(day_))};
    if (!rest_.empty() || !date.ok() || hour_ > 23 || minute_ > 59 || second_ > 59 || offset_hours_ > 23 ||
        offset_minutes_ > 59 || (is_afternoon_ && (hour_ < 1 || hour_ > 12)))
      return std::nullopt;
    const int hour = is_afternoon_ ? hour_ % 12 + 12 * static_cast<int>(*is_afternoon_) : hour_;
    const std::chrono::microseconds time = std::chrono::sys_days(date).time_since_epoch() + std::chrono::hours(hour) +
                                           std::chrono::minutes(minute_) + std::chrono::seconds(second_) +
                                           std::chrono::microseconds(nanoseconds_ / 1000);
    const int64_t offset = (int64_t{offset_hours_} * 60 + offset_minutes_) * (is_behind_utc_ ? -60 : 60);
    return WrittenTime{time.count(), has_offset_ ? std::optional(offset) : std::nullopt};
  }

 private:
  bool Take(const Element& element) {
    constexpr std::array<std::string_view, 12> kMonths = {"January",   "February", "March",    "April",
                                                          "May",       "June",     "July",     "August",
                                                          "September", "October",  "November", "December"};
    constexpr std::array<std::string_view, 7> kWeekdays = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                           "Friday", "Saturday", "Sunday"};
    constexpr int kFirstShortYear = 70;
    switch (element.field) {
      case Field::kLiteral: return element.literal == ' ' ? SkipSpaces() : Skip({&element.literal, 1});
      case Field::kYear: year_digits_ = TakeDigits(4, year_); return year_digits_ > 0;
      case Field::kShortYear:
        year_digits_ = TakeDigits(2, year_);
        year_ += year_ < kFirstShortYear ? 2000 : 1900;
        return year_digits_ > 0;
      case Field::kMonth: return TakeDigits(2, month_) > 0;
      case Field::kMonthName: month_ = TakeName(kMonths); return month_ > 0;
      case Field::kDay: return TakeDigits(2, day_) > 0;
      case Field::kWeekday: return TakeName(kWeekdays) > 0;
      case Field::kHour:
      case Field::kHourOf12: return TakeDigits(2, hour_) > 0;
      case Field::kMeridiem:
        if (const bool is_afternoon = Skip("PM"); is_afternoon || Skip("AM")) is_afternoon_ = is_afternoon;
        return is_afternoon_.has_value();
      case Field::kMinute: return TakeDigits(2, minute_) > 0;
      case Field::kSecond: return TakeDigits(2, second_) > 0;
      case Field::kFraction: return TakeFraction();
      case Field::kOffsetHours:
        has_offset_ = true;
        is_behind_utc_ = Skip("-");
        if (!is_behind_utc_) Skip("+");
        return TakeDigits(2, offset_hours_) > 0;
      case Field::kOffsetMinutes: return TakeDigits(2, offset_minutes_) == 2;
    }
    return false;
  }

  bool Skip(std::string_view word) {
    if (!EqualsIgnoringCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool SkipSpaces() {
    const size_t spaces = std::min(rest_.find_first_not_of(' '), rest_.size());
    rest_.remove_prefix(spaces);
    return spaces > 0;
  }

  // Returns how many there were.
  int TakeDigits(int most, int& number) {
    int digits = 0;
    for (number = 0; digits < most && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; ++digits) {
      number = number * 10 + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return digits;
  }

  bool TakeFraction() {
    constexpr int kNanosecondDigits = 9;
    const int digits = TakeDigits(kNanosecondDigits, nanoseconds_);
    for (int place = digits; place < kNanosecondDigits; ++place) nanoseconds_ *= 10;
    return digits > 0;
  }

  // Takes a whole name or its first three letters. Returns its number from 1, or else 0.
  int TakeName(std::span<const std::string_view> names) {
    const auto name =
        std::ranges::find_if(names, [this](std::string_view one) { return Skip(one) || Skip(one.substr(0, 3)); });
    return name == names.end() ? 0 : static_cast<int>(name - names.begin()) + 1;
  }

  std::string_view rest_;
  int year_ = 1970;
  int year_digits_ = 0;
  int month_ = 1;
  int day_ = 1;
  int hour_ = 0;
  std::optional<bool> is_afternoon_;
  int minute_ = 0;
  int second_ = 0;
  int nanoseconds_ = 0;
  bool has_offset_ = false;
  bool is_behind_utc_ = false;
  int offset_hours_ = 0;
  int offset_minutes_ = 0;
};

namespace {

// Snowflake tells the unit by the size: a number stays below a thousand years of its unit.
int64_t MicrosecondsOfEpochNumber(int64_t number) {
  const auto is_below = [number](int64_t limit) { return number < limit && number > -limit; };
  if (is_below(kLargestEpochSeconds)) return number * 1'000'000;
  if (is_below(kLargestEpochSeconds * 1000)) return number * 1000;
  return is_below(kLargestEpochSeconds * 1'000'000) ? number : number / 1000;
}

}  // namespace

TimeFormat::TimeFormat(std::string_view model) : model_(model) {
  using enum Field;
  // A name comes before those that start it.
  constexpr auto kElements = std::to_array<std::pair<std::string_view, Field>>({{"YYYY", kYear},
                                                                                {"YY", kShortYear},
                                                                                {"MMMM", kMonthName},
                                                                                {"MON", kMonthName},
                                                                                {"MM", kMonth},
                                                                                {"DD", kDay},
                                                                                {"DY", kWeekday},
                                                                                {"HH24", kHour},
                                                                                {"HH12", kHourOf12},
                                                                                {"HH", kHour},
                                                                                {"AM", kMeridiem},
                                                                                {"PM", kMeridiem},
                                                                                {"MI", kMinute},
                                                                                {"SS", kSecond},
                                                                                {"FF", kFraction},
                                                                                {"TZH", kOffsetHours},
                                                                                {"TZM", kOffsetMinutes}});
  const auto refuse = [this](std::string_view problem) {
    throw DataError(fmt::format("The format '{}' {}", model_, problem));
  };
  const auto has = [this](Field field) { return std::ranges::count(elements_, field, &Element::field) > 0; };
  const std::string upper = Uppercase(Trim(model));
  if (upper == "AUTO") return;
  bool is_quoted = false;
  for (std::string_view rest = upper; !rest.empty();) {
    const auto* known =
        std::ranges::find_if(kElements, [rest](const auto& one) { return rest.starts_with(one.first); });
    if (!is_quoted && known != kElements.end()) {
      if (has(known->second)) refuse(fmt::format("has {} twice. The minutes are MI, and the month MM.", known->first));
      elements_.push_back({known->second});
      rest.remove_prefix(known->first.size());
      if (known->second == kFraction && !rest.empty() && rest[0] >= '0' && rest[0] <= '9') rest.remove_prefix(1);
      continue;
    }
    const char c = rest[0];
    if (!is_quoted && (c == '%' || (c >= 'A' && c <= 'Y' && c != 'T')))
      refuse(fmt::format(
          "has an unknown element at '{}'. Its elements are YYYY, YY, MM, MON, MMMM, DD, DY, HH24, HH12, AM, "
          "MI, SS, FF, TZH and TZM. Put double quotes around other letters.",
          rest));
    rest.remove_prefix(1);
    const bool repeats_space = c == ' ' && !elements_.empty() && elements_.back().literal == ' ';
    if (c == '"') is_quoted = !is_quoted;
    if (c != '"' && !repeats_space) elements_.push_back({kLiteral, c});
  }
  if (elements_.empty()) refuse("is empty.");
  if (has(kMeridiem) && !has(kHourOf12)) refuse("has AM or PM, which need HH12.");
  if (has(kOffsetMinutes) && !has(kOffsetHours)) refuse("has TZM, which needs TZH.");
}

WrittenTime TimeFormat::Read(std::string_view text) const {
  if (elements_.empty()) return ReadAnyLayout(Trim(text));
  Reader reader(Trim(text));
  if (const auto time = reader.Take(elements_) ? reader.Finish() : std::nullopt) return *time;
  throw DataError(fmt::format("'{}' is no date or time in the format '{}'.", FirstCharacters(text, 100), model_));
}

WrittenTime TimeFormat::ReadAnyLayout(std::string_view text) {
  static const std::array dates = {TimeFormat("YYYY-MM-DD"), TimeFormat("DD-MON-YYYY"), TimeFormat("MM/DD/YYYY"),
                                   TimeFormat("DY, DD MON YYYY")};
  static const std::array packed_dates = {TimeFormat("YYYYMMDD"), TimeFormat("YYYYMMDDHH24MISS")};
  if (const auto number = ParseInteger(text)) {
    const TimeFormat& packed = packed_dates.at(text.size() == 8 ? 0 : 1);
    Reader reader(text);
    if ((text.size() == 8 || text.size() == 14) && reader.Take(packed.elements_) && reader.Finish())
      throw DataError(
          fmt::format("'{}' may be a date, or a count from 1970. Give the format '{}', or cast it to a number.", text,
                      packed.model_));
    return {MicrosecondsOfEpochNumber(*number)};
  }
  for (const TimeFormat& date : dates) {
    Reader reader(text);
    if (!reader.Take(date.elements_) || !reader.has_full_year() || !reader.TakeAnyTime()) continue;
    if (const auto time = reader.Finish()) return *time;
  }
  throw DataError(
      fmt::format("'{}' is no date or time like 2026-01-31 12:00:00 +01:00. Give TO_DATE or TO_TIMESTAMP its format, "
                  "such as 'DD/MM/YYYY'.",
                  FirstCharacters(text, 100)));
}

}  // namespace lakewake::sql
