#include "lakewake/write/author.h"

#include <arrow/util/utf8.h>
#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <vector>

#include "lakewake/base/text.h"

namespace lakewake {
namespace {

void AppendStatement(std::string& statements, const std::string& next, size_t characters) {
  if (statements == next || statements.ends_with("; " + next)) return;
  statements = Abridged(statements.empty() ? next : statements + "; " + next, characters);
}

std::string SystemLogin() {
  std::vector<char> buffer(16'384);
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  arrow::util::InitializeUTF8();
  if (found != nullptr && arrow::util::ValidateUTF8(found->pw_name)) return found->pw_name;
  return fmt::format("uid {}", geteuid());
}

}  // namespace

void Author::Add(const Author& next) {
  user = next.user;
  job = next.job;
  if (next.outline.empty()) return;
  read_ids.insert(next.read_ids.begin(), next.read_ids.end());
  AppendStatement(outline, next.outline, kLongestOutline);
  AppendStatement(text, next.text.empty() ? next.outline : next.text, kLongestText);
}

Provenance Author::With(std::optional<RowTally> rows) const {
  return {.user = user, .job = job, .statement = outline, .rows = rows};
}

std::string Abridged(const std::string& text, size_t characters) {
  if (FirstCharacters(text, characters).size() == text.size()) return text;
  return std::string(FirstCharacters(text, characters - 3)) + "...";
}

const std::string& AdministratorAsAuthor() {
  static const std::string name = fmt::format("administrator ({})", SystemLogin());
  return name;
}

}  // namespace lakewake
