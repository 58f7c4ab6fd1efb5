#include "lakewake/sql/statements/writes/copy/header_signs.h"

#include <arrow/type.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/base/text.h"

namespace lakewake::sql {
namespace {

// In lower case. A capital after a small letter starts a word too.
std::vector<std::string> WordsOfHeading(std::string_view text) {
  std::vector<std::string> words;
  unsigned char last = ' ';
  const auto is_in_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter >= 0x80; };
  for (const char byte : text) {
    const auto letter = static_cast<unsigned char>(byte);
    if (is_in_word(letter)) {
      if (!is_in_word(last) || (std::isupper(letter) != 0 && std::islower(last) != 0)) words.emplace_back();
      words.back() += Lowercase({&byte, 1});
    }
    last = letter;
  }
  return words;
}

bool CouldBeHeading(std::string_view text) {
  constexpr size_t kMostWords = 4;
  const std::vector<std::string> words = WordsOfHeading(text);
  return !words.empty() && words.size() <= kMostWords && std::isdigit(static_cast<unsigned char>(words[0][0])) == 0 &&
         text.find_first_of("@{") == std::string_view::npos;
}

bool AnyValueBelow(std::span<const CsvRecord> records, size_t field,
                   const std::function<bool(const std::string&)>& test) {
  return std::ranges::any_of(records.subspan(1), [&](const CsvRecord& record) {
    return field < record.fields.size() && test(record.fields[field].text);
  });
}

// A word that the values below have too is no sign, as in a column `street` of High Street and Mill Street.
bool IsLikeColumnName(std::span<const CsvRecord> records, size_t field, const Field& column) {
  const std::vector<std::string> words = WordsOfHeading(records[0].fields[field].text);
  const std::vector<std::string> named = WordsOfHeading(column.name);
  return Join(words, "") == Join(named, "") || std::ranges::any_of(words, [&](const std::string& word) {
           const auto has_word = [&word](const std::string& text) {
             return std::ranges::count(WordsOfHeading(text), word) > 0;
           };
           return word.size() > 1 && std::ranges::count(named, word) > 0 && !AnyValueBelow(records, field, has_word);
         });
}

}  // namespace

FirstLine JudgeFirstLine(std::span<const CsvRecord> records, std::span<const Field> columns,
                         std::span<const size_t> places) {
  bool is_like_header = false;
  bool has_only_headings = true;
  for (size_t i = 0; i < std::min(records[0].fields.size(), places.size()); ++i) {
    const std::string& text = records[0].fields[i].text;
    const Field& target = columns[places[i]];
    const bool takes_any_text = target.type->id() == arrow::Type::STRING && target.role != Field::Role::kUuid;
    if (!takes_any_text && !Trim(text).empty()) return FirstLine::kRow;
    const bool is_heading =
        CouldBeHeading(text) && !AnyValueBelow(records, i, [&text](const std::string& other) { return other == text; });
    has_only_headings = has_only_headings && is_heading;
    const auto is_like = [&](const Field& column) { return IsLikeColumnName(records, i, column); };
    is_like_header = is_like_header || (is_heading && std::ranges::any_of(columns, is_like));
  }
  if (is_like_header) return FirstLine::kLikeHeader;
  return has_only_headings && records.size() > 1 ? FirstLine::kUnknown : FirstLine::kRow;
}

}  // namespace lakewake::sql
