#include "lakewake/base/time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"

namespace lakewake {
namespace {

namespace chrono = std::chrono;

// The calendar repeats every 400 years, which extends std::chrono's beyond its year 32767.
constexpr int64_t kDaysPerEra = 146'097;
constexpr int64_t kYearsPerEra = 400;

std::atomic<chrono::microseconds> clock_lead;

struct Date {
  int64_t year;
  unsigned month;
  unsigned day;
};

Date DateOf(int64_t days) {
  const chrono::year_month_day date{chrono::sys_days(chrono::days(days % kDaysPerEra))};
  return {static_cast<int>(date.year()) + days / kDaysPerEra * kYearsPerEra, static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day())};
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}
  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  bool Take(std::string_view word) {
    if (!EqualsIgnoringCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view Digits(size_t most) {
    const std::string_view digits = rest_.substr(0, std::min(most, rest_.find_first_not_of("0123456789")));
    rest_.remove_prefix(digits.size());
    return digits;
  }

  std::optional<int64_t> NumberBelow(int64_t limit) {
    const auto number = ParseInteger(Digits(2));
    return number && *number < limit ? number : std::nullopt;
  }

  std::optional<int64_t> Days() {
    const int64_t sign = !Take("+") && Take("-") ? -1 : 1;
    const std::string_view year_digits = Digits(7);
    const auto month = Take("-") ? NumberBelow(13) : std::nullopt;
    const auto day = Take("-") ? NumberBelow(32) : std::nullopt;
    if (year_digits.size() < 4 || !month || !day) return std::nullopt;
    const int64_t year = sign * ParseInteger(year_digits).value_or(0);
    const auto date =
        chrono::year(static_cast<int>(year % kYearsPerEra)) / static_cast<int>(*month) / static_cast<int>(*day);
    if (!date.ok()) return std::nullopt;
    return chrono::sys_days(date).time_since_epoch().count() + year / kYearsPerEra * kDaysPerEra;
  }

  std::optional<int64_t> NanosOfDay() {
    const auto hour = NumberBelow(24);
    const auto minute = Take(":") ? NumberBelow(60) : std::nullopt;
    const auto second = Take(":") ? NumberBelow(60) : 0;
    if (!hour || !minute || !second) return std::nullopt;
    std::string fraction(Take(".") ? Digits(18) : "");
    fraction.resize(9, '0');
    return ((*hour * 60 + *minute) * 60 + *second) * kNanosPerSecond + ParseInteger(fraction).value_or(0);
  }

  std::optional<int64_t> ZoneSeconds() {
    Take(" ");
    if (done() || Take("Z") || Take("UTC")) return 0;
    const bool west = Take("-");
    const auto hours = west || Take("+") ? NumberBelow(24) : std::nullopt;
    const auto minutes = Take(":") || !done() ? NumberBelow(60) : 0;
    if (!hours || !minutes) return std::nullopt;
    return (*hours * 60 + *minutes) * (west ? -60 : 60);
  }

 private:
  std::string_view rest_;
};

std::optional<int64_t> ParseSecondsAgo(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, int64_t>, 5> kUnits = {
      {{"second", 1}, {"minute", 60}, {"hour", 3600}, {"day", kSecondsPerDay}, {"week", 7 * kSecondsPerDay}}};
  const std::string lower = Lowercase(text);
  if (!lower.ends_with(" ago")) return std::nullopt;
  Scanner scanner(std::string_view(lower).substr(0, lower.size() - 4));
  const auto number = ParseInteger(scanner.Digits(9));
  std::string_view unit = Trim(scanner.rest());
  if (unit.size() > 1 && unit.ends_with('s')) unit.remove_suffix(1);
  for (const auto& [name, seconds] : kUnits) {
    if (number && !unit.empty() && name.starts_with(unit)) return *number * seconds;
  }
  return std::nullopt;
}

}  // namespace

Timestamp Now() {
  return chrono::time_point_cast<chrono::microseconds>(chrono::system_clock::now()) + clock_lead.load();
}

void SetClockLead(chrono::microseconds lead) { clock_lead = lead; }

Timestamp FromUnixMillis(int64_t millis) {
  int64_t micros = 0;
  if (__builtin_mul_overflow(millis, 1000, &micros))
    throw MalformedData(fmt::format("the time {} is out of range", millis));
  return Timestamp(chrono::microseconds(micros));
}

std::optional<int64_t> ParseDateTime(std::string_view text, int64_t units_per_second) {
  Scanner scanner(Trim(text));
  const auto days = scanner.Days();
  const auto nanos = scanner.Take(" ") || scanner.Take("T") ? scanner.NanosOfDay() : 0;
  const auto zone = scanner.ZoneSeconds();
  if (!days || !nanos || !zone || !scanner.done()) return std::nullopt;
  int64_t units = 0;
  if (__builtin_mul_overflow(*days * kSecondsPerDay - *zone, units_per_second, &units) ||
      __builtin_add_overflow(units, *nanos / (kNanosPerSecond / units_per_second), &units)) {
    return std::nullopt;
  }
  return units;
}

std::optional<int64_t> ParseTimeOfDay(std::string_view text) {
  Scanner scanner(text);
  const auto nanos = scanner.NanosOfDay();
  if (!nanos || !scanner.done()) return std::nullopt;
  return *nanos / 1000;
}

std::optional<Timestamp> ParseMoment(std::string_view text, Timestamp now) {
  constexpr int64_t kLongestAgo = kSecondsPerDay * 365 * 10'000;
  text = Trim(text);
  if (EqualsIgnoringCase(text, "now")) return now;
  if (const auto seconds = ParseSecondsAgo(text)) return now - chrono::seconds(std::min(*seconds, kLongestAgo));
  if (const auto micros = ParseDateTime(text, kMicrosPerSecond)) return Timestamp(chrono::microseconds(*micros));
  return std::nullopt;
}

int64_t MonthsSince1970(int64_t days) {
  const Date date = DateOf(days);
  return (date.year - 1970) * 12 + date.month - 1;
}

std::string FormatDate(int64_t days) {
  const Date date = DateOf(days);
  return fmt::format("{}{:04}-{:02}-{:02}", date.year < 0 ? "-" : "", std::abs(date.year), date.month, date.day);
}

std::string FormatTimeOfDay(int64_t units, int64_t units_per_second) {
  const int64_t seconds = units / units_per_second;
  std::string text = fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (const int64_t nanos = units % units_per_second * (kNanosPerSecond / units_per_second); nanos != 0) {
    text += fmt::format(".{:09}", nanos);
    while (text.ends_with("000")) text.resize(text.size() - 3);
  }
  return text;
}

std::string FormatDateTime(int64_t units, int64_t units_per_second, char separator) {
  const int64_t units_per_day = units_per_second * kSecondsPerDay;
  const int64_t of_day = (units % units_per_day + units_per_day) % units_per_day;
  return FormatDate(FloorDivide(units, units_per_day)) + separator + FormatTimeOfDay(of_day, units_per_second);
}

std::string FormatTimestamp(Timestamp time) {
  return FormatDateTime(time.time_since_epoch().count(), kMicrosPerSecond, ' ') + 'Z';
}

}  // namespace lakewake
