#include "lakewake/pipelines/tasks/schedule.h"

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <chrono>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"

namespace lakewake::pipelines {
namespace {

using Words = std::vector<std::string>;

[[noreturn]] void Refuse(const Words& words, std::string_view problem) {
  throw UsageError(fmt::format("The schedule '{}' {}. Write it like '5 MINUTES' or 'USING CRON 0 9 * * MON-FRI UTC'.",
                               Join(words, " "), problem));
}

// One of cron's five fields: a list of *, n and n-m, each with an optional /step.
class CronField {
 public:
  // `names` has three letters for each value from `lowest` on.
  CronField(const Words& words, size_t place, int lowest, int highest, std::string_view names = "")
      : is_any_(words[place].starts_with('*')) {
    const auto value_of = [&](const std::string& text) {
      const size_t named = text.size() == 3 ? names.find(Lowercase(text)) : std::string::npos;
      const int64_t value = named != std::string::npos && named % 3 == 0 ? lowest + static_cast<int64_t>(named / 3)
                                                                         : ParseInteger(text).value_or(-1);
      if (value < lowest || value > highest)
        Refuse(words, fmt::format("has '{}' where a value from {} to {} belongs", text, lowest, highest));
      return value;
    };
    for (const std::string& item : Split(words[place], ',')) {
      const Words stepped = Split(item, '/');
      const Words ends = Split(stepped[0], '-');
      const int64_t step = stepped.size() > 1 ? ParseInteger(stepped[1]).value_or(0) : 1;
      const int64_t first = stepped[0] == "*" ? lowest : value_of(ends[0]);
      const bool is_open = stepped[0] == "*" || (ends.size() == 1 && stepped.size() > 1);
      const int64_t last = is_open ? highest : value_of(ends.back());
      if (stepped.size() > 2 || ends.size() > 2 || step < 1 || step > highest + 1 || first > last)
        Refuse(words, fmt::format("has the malformed field '{}'", item));
      for (int64_t value = first; value <= last; value += step) values_.set(value);
    }
  }

  bool Has(int value) const { return values_.test(value); }
  bool is_any() const { return is_any_; }

 private:
  std::bitset<64> values_;
  bool is_any_;
};

std::optional<Timestamp> FirstTimeOn(cctz::civil_day day, const CronField& hours, const CronField& minutes,
                                     const cctz::time_zone& zone, Timestamp now) {
  std::optional<Timestamp> first;
  for (cctz::civil_minute minute(day); minute < day + 1; ++minute) {
    if (!hours.Has(minute.hour()) || !minutes.Has(minute.minute())) continue;
    // A time that the clocks skip comes when they do. One that they repeat comes twice only if every hour does.
    const auto found = zone.lookup(minute);
    const bool repeats = found.kind == cctz::time_zone::civil_lookup::REPEATED && hours.is_any();
    for (const Timestamp time : {Timestamp(cctz::convert(minute, zone)), repeats ? Timestamp(found.post) : now}) {
      if (time > now) first = std::min(time, first.value_or(time));
    }
  }
  return first;
}

Timestamp NextCronTime(const Words& words, Timestamp now) {
  constexpr int kDaysSearched = 9 * 366;  // The longest gap between two 29ths of February.
  if (words.size() != 7 && words.size() != 8) Refuse(words, "needs five fields and a time zone");
  const CronField minutes(words, 2, 0, 59);
  const CronField hours(words, 3, 0, 23);
  const bool is_last_day = EqualsIgnoringCase(words[4], "L");
  const CronField days(is_last_day ? Words(5, "31") : words, 4, 1, 31);
  const CronField months(words, 5, 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec");
  const CronField weekdays(words, 6, 0, 7, "sunmontuewedthufrisat");
  cctz::time_zone zone = cctz::utc_time_zone();
  if (words.size() == 8 && (words[7].find_first_of(".:") != std::string::npos || words[7].starts_with('/') ||
                            !cctz::load_time_zone(words[7], &zone))) {
    Refuse(words, "names an unknown time zone");
  }
  const cctz::civil_day today(cctz::convert(now, zone));
  for (cctz::civil_day day = today; day < today + kDaysSearched; ++day) {
    const int weekday = static_cast<int>(cctz::get_weekday(day)) + 1;  // Sunday is both 0 and 7.
    const bool by_weekday = weekdays.Has(weekday) || weekdays.Has(weekday % 7);
    const bool by_date = is_last_day ? (day + 1).day() == 1 : days.Has(day.day());
    if (!months.Has(day.month()) ||
        (days.is_any() || weekdays.is_any() ? !by_date || !by_weekday : !by_date && !by_weekday))
      continue;
    if (const auto first = FirstTimeOn(day, hours, minutes, zone, now)) return *first;
  }
  Refuse(words, "never comes");
}

std::chrono::seconds IntervalOf(const Words& words) {
  constexpr int64_t kLongest = 1'000'000;
  const int64_t count = words.size() == 2 ? ParseInteger(words[0]).value_or(0) : 0;
  if (count < 1 || count > kLongest) Refuse(words, "is no interval");
  const std::string unit = Lowercase(words[1]);
  for (const auto& [name, seconds] : {std::pair<std::string, int>("second", 1), {"minute", 60}, {"hour", 3600}}) {
    if (unit == name || unit == name + 's' || unit == name.substr(0, 1)) return std::chrono::seconds(count * seconds);
  }
  Refuse(words, "must count SECONDS, MINUTES or HOURS");
}

}  // namespace

Timestamp NextTime(std::string_view schedule, Timestamp since) {
  const Timestamp after = std::max(since, Now());  // The clock may have been set back.
  Words words;
  std::istringstream text{std::string(schedule)};
  for (std::string word; text >> word;) words.push_back(word);
  if (words.size() >= 2 && EqualsIgnoringCase(words[0], "USING") && EqualsIgnoringCase(words[1], "CRON"))
    return NextCronTime(words, after);
  const std::chrono::seconds interval = IntervalOf(words);
  return since + ((after - since) / interval + 1) * interval;
}

}  // namespace lakewake::pipelines
