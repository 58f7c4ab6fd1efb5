// Reads dates and times by Snowflake's format models, such as 'DD/MM/YYYY HH24:MI'.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lakewake::sql {

// A thousand years. Text that holds a number from this size on counts a smaller unit than seconds.
constexpr int64_t kLargestEpochSeconds = 31'536'000'000;

struct WrittenTime {
  int64_t microseconds = 0;               // Since 1970, on the clock that the text shows.
  std::optional<int64_t> offset_seconds;  // How far that clock is ahead of UTC, if the text says so.
};

class TimeFormat {
 public:
  // 'AUTO' takes the common layouts, and a whole number as a count from 1970. Throws DataError for a model that has an
  // unknown element, or contradicts itself.
  explicit TimeFormat(std::string_view model);

  const std::string& model() const { return model_; }

  // Throws DataError if the text does not fit, or names a day or a time that does not exist.
  WrittenTime Read(std::string_view text) const;

 private:
  enum class Field : uint8_t;
  struct Element {
    Field field{};
    char literal = 0;
  };
  class Reader;

  static WrittenTime ReadAnyLayout(std::string_view text);

  std::string model_;
  std::vector<Element> elements_;  // None for AUTO.
};

}  // namespace lakewake::sql
