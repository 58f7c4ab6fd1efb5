#include "lakewake/sql/statements/writes/copy/header_signs.h"

#include <arrow/type.h>

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>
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

std::string InSnakeCase(std::string_view heading) {
  const auto at = [heading](size_t i) { return i < heading.size() ? static_cast<unsigned char>(heading[i]) : 0; };
  std::string name;
  for (size_t i = 0; i < heading.size(); ++i) {
    if (i > 0 && std::isupper(at(i)) != 0 && std::isalnum(at(i - 1)) != 0 &&
        (std::isupper(at(i - 1)) == 0 || std::islower(at(i + 1)) != 0))
      name += '_';
    name += heading[i];
  }
  return Lowercase(name);
}

FirstLine JudgeFirstLine(std::span<const CsvRecord> records, std::span<const Field> columns,
                         std::span<const size_t> places) {
  size_t filled = 0;
  size_t resembling = 0;
  std::set<const Field*> resembled;
  bool has_only_headings = true;
  for (size_t i = 0; i < std::min(records[0].fields.size(), places.size()); ++i) {
    const std::string& text = records[0].fields[i].text;
    const Field& target = columns[places[i]];
    const bool takes_any_text = target.type->id() == arrow::Type::STRING && target.role != Field::Role::kUuid;
    const bool is_repeated = AnyValueBelow(records, i, [&text](const std::string& other) { return other == text; });
    // A header may leave a column without a name.
    if (Trim(text).empty()) {
      has_only_headings = has_only_headings && (takes_any_text || !is_repeated);
      continue;
    }
    if (!takes_any_text) return FirstLine::kRow;
    ++filled;
    if (is_repeated || !CouldBeHeading(text)) {
      has_only_headings = false;
      continue;
    }
    bool resembles = false;
    for (const Field& column : columns) {
      if (!IsLikeColumnName(records, i, column)) continue;
      resembles = true;
      resembled.insert(&column);
    }
    if (resembles) ++resembling;
  }
  // One value may be like a column's name by chance, as Mexico City is.
  const size_t signs = std::min(resembling, resembled.size());
  if (signs > 1 && signs * 2 > filled) return FirstLine::kLikeHeader;
  return signs > 0 || (filled > 0 && has_only_headings && records.size() > 1) ? FirstLine::kUnknown : FirstLine::kRow;
}

}  // namespace lakewake::sql
