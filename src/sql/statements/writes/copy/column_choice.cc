#include "lakewake/sql/statements/writes/copy/column_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/statements/writes/copy/header_signs.h"

namespace lakewake::sql {
namespace {

// With a list of columns, names that are not the table's go by position, if the others stand where they are listed.
bool GoesByPosition(const ColumnChoice& choice, const std::vector<std::string>& names) {
  if (!choice.has_list) return false;
  const std::vector<size_t> places = choice.ByPosition(names.size()).value_or(choice.listed);
  for (size_t i = 0; i < std::min(names.size(), places.size()); ++i) {
    if (choice.Find(names[i]).value_or(places[i]) != places[i]) return false;
  }
  return std::ranges::any_of(names, [&choice](const std::string& name) { return !choice.Find(name); });
}

}  // namespace

std::optional<size_t> ColumnChoice::Find(std::string_view name) const {
  const Field* column = FindColumn(columns, name);
  if (column == nullptr) column = FindColumn(columns, Trim(name));
  if (column == nullptr) {
    std::string joined(Trim(name));
    std::ranges::replace_if(joined, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
    if (joined.find_first_not_of('_') != std::string::npos) column = FindColumn(columns, joined);
    if (const std::string words = InSnakeCase(joined); column == nullptr && words.size() > joined.size())
      column = FindColumn(columns, words);
  }
  return column != nullptr ? std::optional<size_t>(column - columns.data()) : std::nullopt;
}

bool ColumnChoice::IsListed(size_t place) const { return !has_list || std::ranges::count(listed, place) > 0; }

std::optional<std::string> ColumnChoice::ProblemWith(std::string_view name) const {
  const auto place = Find(name);
  if (!place) return fmt::format("It has the column '{}', and the table has not.", Trim(name));
  if (!IsListed(*place)) return fmt::format("It has the column '{}', which is not among those listed.", Trim(name));
  return std::nullopt;
}

std::vector<size_t> ColumnChoice::ByName(const std::vector<std::string>& names, std::string_view remedy) const {
  if (GoesByPosition(*this, names)) return RequireByPosition(names.size());
  std::vector<size_t> places;
  for (const std::string& name : names) {
    if (const auto problem = ProblemWith(name)) throw DataError(fmt::format("{} {}", *problem, remedy));
    if (std::ranges::count(places, Find(name).value()) > 0)
      throw DataError(fmt::format("It has the column '{}' twice. Remove one, or rename it.", Trim(name)));
    places.push_back(Find(name).value());
  }
  return places;
}

std::optional<std::vector<size_t>> ColumnChoice::ByPosition(size_t count) const {
  std::vector<size_t> places = listed;
  if (count != places.size())
    std::erase_if(places, [this](size_t place) { return std::ranges::count(in_path, place) > 0; });
  return count == places.size() ? std::optional(places) : std::nullopt;
}

std::vector<size_t> ColumnChoice::RequireByPosition(size_t count) const {
  if (const auto places = ByPosition(count)) return *places;
  throw DataError(fmt::format("It has {}, for {} of the table. List the columns that it fills, or give its DELIMITER.",
                              Count(static_cast<int64_t>(count), "column"), listed.size()));
}

}  // namespace lakewake::sql
