#include "lakewake/streams/status.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/attachments.h"
#include "lakewake/plan/range.h"
#include "lakewake/plan/readability.h"
#include "lakewake/streams/put_back.h"
#include "lakewake/streams/records.h"

namespace lakewake {
namespace {

using std::chrono::days;
using std::chrono::milliseconds;

constexpr int64_t kRetentionDays = 7;
constexpr int64_t kExtensionDays = 14;
// Longer than this is as good as for ever, and keeps times within range.
constexpr days kLongestRetention(36'500);

bool FollowsOurRetention(const CatalogEntry& entry) {
  return entry.is_owned() || entry.table().options.retention_days || entry.table().options.extension_days;
}

std::optional<Timestamp> StaleAfter(const Stream& stream, const StreamSource& source) {
  if (FollowsOurRetention(source.entry) || stream.pin) return stream.consumed + StreamRetentionOf(source.entry);
  std::optional<milliseconds> declared;
  BestEffort("reading the retention of table " + source.entry.Text(),
             [&] { declared = source.table->declared_retention(); });
  return declared ? std::optional(stream.consumed + std::min<milliseconds>(*declared, kLongestRetention))
                  : std::nullopt;
}

bool IsPastRetention(const Stream& stream, const StreamSource& source) {
  if (!FollowsOurRetention(source.entry) || Now() < stream.consumed + StreamRetentionOf(source.entry)) return false;
  const std::vector<VersionId> pending = PendingCommits(source);
  const milliseconds retention = RetentionOf(source.entry, *source.table);
  return !pending.empty() &&
         (retention.count() == 0 || source.table->Get(pending.front()).timestamp + retention <= Now());
}

bool IsOffsetGone(const Stream& stream, const StreamSource& source) {
  const Table& table = *source.table;
  if (!source.offset) {
    // From the beginning, a net difference needs only the newest version.
    const bool needs_history = stream.every_commit || stream.mode != Stream::Mode::kDefault;
    return needs_history && table.Newest() &&
           !table.Get(table.Ancestry(table.Newest().value()).front()).DirectlyFollows({});
  }
  if (!table.Has(*source.offset)) return true;
  try {
    table.RequireReadable(*source.offset, std::nullopt);
    if (!table.VacuumsListedVersions()) return false;
    const Query records =
        PrepareRecords(stream, source, stream.position.has_initial_rows ? source.offset : table.Newest());
    return !std::ranges::all_of(records.plan.steps, [&table](const Step& step) { return AllExist(table, step.tasks); });
  } catch (const HistoryError&) {
    return true;
  }
}

std::string WhyStale(const Stream& stream, size_t place, const StreamSource& source) {
  const StreamTable& known = stream.tables[place];
  if (source.table->uuid() != known.uuid) return fmt::format("its table {} was replaced", known.name);
  if (EndsBefore(*source.table, source.offset))
    return fmt::format("its table {} ends before its offset, {}, so it may have been put back from a copy", known.name,
                       Describe(source.offset));
  if (IsOffsetGone(stream, source))
    return fmt::format("its offset, {} of {}, has expired or can no longer be read", Describe(source.offset),
                       source.entry.name);
  if (const auto& first_files = stream.position.first_files;
      place < first_files.size() && WasPutBack(*source.table, source.offset, first_files[place]))
    return fmt::format("its table {} was put back from a copy, and has another {} now", known.name,
                       Describe(source.offset));
  if (stream.was_stale || IsPastRetention(stream, source))
    return fmt::format("it was not consumed within the retention of {}", source.entry.name);
  return "";
}

// A write that was split into several commits stays whole.
Bound EndOfBatch(const StreamSource& source, std::optional<int64_t> most_commits) {
  const std::vector<VersionId> pending = most_commits ? PendingCommits(source) : std::vector<VersionId>();
  for (size_t end = most_commits.value_or(0); end < pending.size(); ++end) {
    if (!source.table->Get(pending[end]).shares_write_with_parent) return pending[end - 1];
  }
  return source.table->Newest();
}

// The answer from the last bytes of each table's metadata, if they can give it.
std::optional<bool> PeekForChanges(Transaction& transaction, const Stream& stream) {
  const CatalogState& state = *transaction.state();
  const auto is_gone = [&state](const std::string& id) { return state.FindById(id) == nullptr; };
  if (stream.was_stale || stream.position.has_initial_rows || std::ranges::any_of(stream.view_ids, is_gone))
    return std::nullopt;
  bool has_changes = false;
  for (size_t i = 0; i < stream.tables.size(); ++i) {
    const CatalogEntry* table = state.FindById(stream.tables[i].id);
    if (table != nullptr && !stream.view_ids.empty() && table->name != stream.tables[i].name) return std::nullopt;
    if (table == nullptr || !table->commits_in_catalog() || Now() >= stream.consumed + StreamRetentionOf(*table))
      return std::nullopt;
    const Bound newest = PeekNewestChange(*transaction.warehouse().storage(), table->table().metadata_location);
    if (!newest) return std::nullopt;
    has_changes |= newest != stream.position.offsets[i];
  }
  return has_changes;
}

// The statement that makes a stream anew with its options, to show its table's rows first.
std::string RemakingStatement(Transaction& transaction, const CatalogEntry& entry) {
  const Stream& stream = entry.stream();
  const CatalogEntry* source = transaction.state()->FindById(stream.source_id());
  std::string text =
      fmt::format("CREATE OR REPLACE STREAM {} ON {} {}", SqlNameOf(entry), stream.view_ids.empty() ? "TABLE" : "VIEW",
                  source != nullptr ? SqlNameOf(*source) : stream.source_name);
  if (stream.mode != Stream::Mode::kDefault) text += fmt::format(" {} = TRUE", ModeName(stream.mode));
  text += " SHOW_INITIAL_ROWS = TRUE";
  if (stream.every_commit) text += " EVERY_COMMIT = TRUE";
  if (stream.max_commits) text += fmt::format(" MAX_COMMITS = {}", *stream.max_commits);
  if (stream.pin) text += " PIN = TRUE";
  std::vector<std::string> key;
  key.reserve(stream.key.size());
  for (const KeyColumn& column : stream.key) key.push_back(column.name);
  if (!key.empty() && source != nullptr && source->is_table() && transaction.Exists(*source))
    key = KeyNames(stream.key, *transaction.Open(*source));
  std::ranges::transform(key, key.begin(), SqlName);
  if (!key.empty()) text += fmt::format(" KEY ({})", Join(key, ", "));
  if (!stream.comment.empty()) text += fmt::format(" COMMENT = '{}'", Join(Split(stream.comment, '\''), "''"));
  return text;
}

// The rows of a table of events are no snapshot of the target: those that have left the table have still happened.
std::string RecoverySteps(Transaction& transaction, const CatalogEntry& stream) {
  const bool has_events = stream.stream().mode != Stream::Mode::kDefault;
  return fmt::format("  {};\n  APPLY CHANGES INTO <target> FROM {}{} KEYS (<key>) {};",
                     RemakingStatement(transaction, stream), has_events ? "" : "SNAPSHOT ", SqlNameOf(stream),
                     has_events ? "<its other clauses>" : "[STORED AS SCD TYPE 2]");
}

}  // namespace

milliseconds RetentionOf(const CatalogEntry& entry, const Table& table) {
  if (entry.table().options.retention_days) return days(*entry.table().options.retention_days);
  return std::min<milliseconds>(table.declared_retention().value_or(days(kRetentionDays)), kLongestRetention);
}

milliseconds DroppedRetentionOf(Warehouse& warehouse, const CatalogEntry& entry) {
  if (entry.table().options.retention_days) return days(*entry.table().options.retention_days);
  TablePtr table;
  if (!entry.is_owned() || !Succeeds([&] { table = warehouse.Open(entry); })) return days(kRetentionDays);
  milliseconds retention = kLongestRetention;  // A setting that cannot be read lets nothing go.
  BestEffort("reading the retention of table " + entry.Text(),
             [&] { retention = std::max<milliseconds>(RetentionOf(entry, *table), days(kRetentionDays)); });
  return retention;
}

milliseconds StreamRetentionOf(const CatalogEntry& entry) {
  return days(std::max(entry.table().options.retention_days.value_or(kRetentionDays),
                       entry.table().options.extension_days.value_or(kExtensionDays)));
}

StreamStatus Inspect(Transaction& transaction, const CatalogEntry& stream) {
  const Stream& now = transaction.OpenStream(stream);
  StreamStatus status;
  for (const std::string& id : now.view_ids) {
    if (transaction.state()->FindById(id) == nullptr)
      status.why_stale = fmt::format("its view {}, or one inside it, was dropped or replaced", now.source_name);
  }
  for (size_t i = 0; i < now.tables.size() && status.why_stale.empty(); ++i) {
    const CatalogEntry* entry = transaction.state()->FindById(now.tables[i].id);
    if (entry == nullptr || !transaction.Exists(*entry)) {
      const bool is_detached = entry == nullptr && now.tables[i].id.starts_with(kAttachedIdPrefix);
      status.why_stale =
          fmt::format("its table {} {}", now.tables[i].name,
                      is_detached ? "is in a catalog that was detached (ATTACH it again to keep the offset)"
                                  : "was dropped or replaced");
      break;
    }
    const StreamSource& source =
        status.sources.emplace_back(StreamSource{*entry, transaction.Open(*entry), now.position.offsets[i]});
    if (const auto time = StaleAfter(now, source))
      status.stale_after = std::min(*time, status.stale_after.value_or(*time));
    status.why_stale = WhyStale(now, i, source);
    // A view names its tables, so it does not follow them.
    if (!now.view_ids.empty() && entry->name != now.tables[i].name)
      status.why_stale = fmt::format("its table {} was renamed", now.tables[i].name);
  }
  return status;
}

std::vector<StreamSource> RequireFresh(Transaction& transaction, const CatalogEntry& stream) {
  StreamStatus status = Inspect(transaction, stream);
  if (status.why_stale.empty()) return std::move(status.sources);
  throw HistoryError(fmt::format(
      "Stream {} is stale: {}. To recover, start again from today's rows, and bring its target up to them:\n{}",
      stream.name, status.why_stale, RecoverySteps(transaction, stream)));
}

std::vector<VersionId> PendingCommits(const StreamSource& source) {
  std::vector<VersionId> commits = FindPath(*source.table, {source.offset, source.table->Newest()}).commits;
  std::erase_if(commits, [&source](VersionId id) { return !source.table->ChangesRows(id); });
  return commits;
}

bool HasChanges(const StreamSource& source) {
  if (source.offset == source.table->Newest()) return false;
  const Path path = FindPath(*source.table, {source.offset, source.table->Newest()});
  if (!path.is_connected || !path.undone.empty()) return true;
  Bound previous = source.offset;
  return std::ranges::any_of(path.commits, [&](VersionId id) {
    return !source.table->Get(id).DirectlyFollows(std::exchange(previous, id)) || source.table->ChangesRows(id);
  });
}

StreamMove NextMove(Transaction& transaction, const CatalogEntry& stream, std::span<const StreamSource> sources) {
  const Stream& now = transaction.OpenStream(stream);
  StreamMove move{stream.id, stream.name, now.position};
  for (const StreamSource& source : sources) {
    move.to.push_back(now.position.has_initial_rows ? source.offset : EndOfBatch(source, now.max_commits));
    move.first_files.push_back(NearestFirstFile(*source.table, move.to.back()));
  }
  return move;
}

bool HasData(Transaction& transaction, const CatalogEntry& stream) {
  const Stream& now = transaction.OpenStream(stream);
  if (const auto peeked = PeekForChanges(transaction, now)) {
    if (*peeked) return true;
  } else if (std::ranges::any_of(RequireFresh(transaction, stream), HasChanges) || now.position.has_initial_rows) {
    return true;
  }
  // A poll should not have to write each time.
  if (Now() - now.consumed < std::chrono::hours(1)) return false;
  const std::array nowhere = {StreamMove{stream.id, stream.name, now.position, now.position.offsets}};
  BestEffort("noting that stream " + stream.Text() + " is up to date", [&] {
    transaction.warehouse().catalog().Transact(
        [&] { Offsets(transaction.warehouse(), transaction.lease()).Advance(nowhere); });
  });
  return false;
}

}  // namespace lakewake
