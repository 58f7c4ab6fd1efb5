#include "lakewake/sql/binding/statement_context.h"

#include <fmt/core.h>

#include <algorithm>

#include "lakewake/base/text.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

[[noreturn]] void RefuseVersionless(const std::string& name, std::string_view what) {
  throw StatementError(fmt::format("'{}' is {}, which has no versions. Name an Iceberg or Delta table.", name, what));
}

}  // namespace

bool IsTemporary(const Name& name, const std::set<std::string>& temporaries) {
  return (name.parts.size() == 1 || EqualsIgnoringCase(name.parts[0].text, "temp")) &&
         temporaries.contains(Lowercase(name.parts.back().text));
}

std::shared_ptr<Transaction> StatementContext::shared_transaction() const {
  if (auto running = transaction_.lock()) return running;
  throw UsageError("The statement's transaction has ended. Run the statement again.");
}

std::shared_ptr<const BatchStore> StatementContext::FindFrame(const Name& name) const {
  const auto found = names_.frames.find(Lowercase(name.parts.back().text));
  return name.parts.size() == 1 && name_context_.sees_session && found != names_.frames.end() ? found->second : nullptr;
}

std::optional<CatalogEntry> StatementContext::FindEntry(const std::string& name_or_path) const {
  const std::optional<Name> name = Name::Parse(name_or_path);
  return name && !IsTemporary(*name) && !FindFrame(*name) ? name_context_.resolver.FindEntry(*name) : std::nullopt;
}

void StatementContext::NoteSource(const CatalogEntry* entry) {
  if (entry != nullptr ? !session_access_.Holds(Privilege::kSelect, *entry) : !session_access_.is_administrator())
    ++hidden_sources;
  if (Author& author = transaction().warehouse().author(); author.has_literals())
    author.read_ids.insert(entry != nullptr ? entry->id : "");
}

NamedTable StatementContext::OpenTable(const CatalogEntry& table) {
  access().Require(Privilege::kSelect, table);
  NoteSource(&table);
  const TablePtr opened = transaction().Open(table);
  PassWarningsOn(*opened);
  read_tables_.insert(table.id);
  return {table.name, opened, KeyNames(table.table().options.key, *opened), table.id};
}

NamedTable StatementContext::OpenTable(const std::string& name_or_path, OpenOptions options) {
  const std::lock_guard lock(mutex_);
  const std::optional<Name> name = Name::Parse(name_or_path);
  if (name && (IsTemporary(*name) || FindFrame(*name))) RefuseVersionless(name_or_path, "an in-memory table or view");
  if (auto entry = FindEntry(name_or_path)) {
    if (!entry->is_table()) RefuseVersionless(name_or_path, fmt::format("a {}", KindName(entry->kind())));
    if (options.guess_newest && !entry->is_owned() && !entry->is_attached()) entry->table().options.guess_newest = true;
    NamedTable table = OpenTable(*entry);
    table.name = name_or_path;
    return table;
  }
  if (name && !access().may_name_paths()) name_context_.resolver.Entry(*name);  // Throws.
  access().RequireMayNamePaths();
  NoteSource(nullptr);
  const std::string location = NormalizeLocation(name_or_path);
  const auto info = IsRemote(location) ? FileInfo{.is_folder = true} : LocalStorage()->Stat(location);
  if (!info && name) name_context_.resolver.Entry(*name);  // Throws.
  if (info && !info->is_folder && location.find(".metadata.json") == std::string::npos)
    RefuseVersionless(name_or_path, "a plain file");
  const TablePtr table = transaction().OpenLocation(location, options);
  PassWarningsOn(*table);
  return {name_or_path, table, table->SchemaOf(std::nullopt).key};
}

void StatementContext::WatchReadsOfTarget(Query& query) const {
  const Draft* draft = target_.empty() ? nullptr : transaction().FindDraft(target_);
  if (draft == nullptr || query.note_read || query.table != draft->base()) return;
  query.note_read = [reads = draft->reads()](const Predicate&) { reads->Add({}); };
}

void StatementContext::PassWarningsOn(const Table& table) {
  for (const std::string& warning : table.warnings()) Warn(warning);
}

void StatementContext::ConsumeStreams(Transaction& consumer) const {
  for (const StreamMove& move : streams_) consumer.Consume(move);
}

void StatementContext::AddFrame(const std::string& name, std::shared_ptr<const BatchStore> batches) {
  names_.frames[name] = std::move(batches);
}

void StatementContext::Adopt(const CatalogEntry& table) {
  transaction().Adopt(table);
  name_context_.access = session_access_ = session_access_.Renewed(transaction());
  resolver() = NameResolver(transaction().state(), resolver().current());
}

void StatementContext::Warn(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(warnings_, message) == 0) warnings_.push_back(message);
}

std::vector<std::string> StatementContext::TakeWarnings() {
  const std::lock_guard lock(mutex_);
  return {warnings_.begin() + static_cast<ptrdiff_t>(std::exchange(warnings_taken_, warnings_.size())),
          warnings_.end()};
}

void StatementContext::NoteFailure() {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
}

void StatementContext::RethrowFailure() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void StatementContext::ForgetFailure() {
  const std::lock_guard lock(mutex_);
  failure_ = nullptr;
}

TablePtr StatementContext::OpenUnchecked(const CatalogEntry& table) {
  const std::lock_guard lock(mutex_);
  return transaction().Open(table);
}

void StatementContext::AddStatistics(const Statistics& statistics) {
  const std::lock_guard lock(mutex_);
  const Counters counters = statistics.Named();
  for (size_t i = 0; i < counters.size(); ++i) totals_[i].second += counters[i].second;
}

Counters StatementContext::statistics() {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace lakewake::sql
