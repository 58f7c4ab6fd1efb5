#include "lakewake/catalog/offsets.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/catalog/commit.h"
#include "lakewake/formats/table_writer.h"

namespace lakewake {
namespace {

[[noreturn]] void Conflict(const std::string& stream, std::string_view what) {
  throw ConflictError(fmt::format(
      "Conflict in stream {}: another transaction {}. Nothing was committed: retry this transaction.", stream, what));
}

std::string FenceName(const std::string& stream_id) { return stream_id + ".fence"; }

StreamPosition After(const StreamMove& move) { return {move.to, false, move.from.revision + 1, move.first_files}; }

void MoveTo(Stream& stream, StreamPosition position) {
  stream.position = std::move(position);
  stream.consumed = Now();
  stream.intent.reset();
}

}  // namespace

Stream Offsets::Effective(const CatalogEntry& stream) const {
  Stream effective = stream.stream();
  if (!effective.intent) return effective;
  std::optional<int64_t> receipt;
  try {
    receipt = warehouse_.Open(TargetOf(*effective.intent))->Writer(false)->ReceiptOf(stream.id);
  } catch (const ServiceError&) {
    throw;
  } catch (const Error& error) {
    throw HistoryError(
        fmt::format("It is not known whether the last consumer of stream {0} committed, because its target cannot be "
                    "read. {1} Restore the target, or "
                    "choose an offset with ALTER STREAM {0} SET OFFSET AT (...).",
                    stream.name, error.what()));
  }
  if (receipt == effective.receipt) MoveTo(effective, effective.intent->position);
  return effective;
}

Stream Offsets::Fenced(const CatalogEntry& stream) const {
  Stream settled = stream.stream();
  if (!settled.intent) return settled;
  bool has_landed = false;
  const auto fence = [&](const TablePtr& current, const Receipts&,
                         UncommittedFiles& uncommitted) -> std::optional<PreparedCommit> {
    const auto writer = current->Writer(false);
    has_landed = writer->ReceiptOf(stream.id) == settled.receipt;
    if (has_landed || writer->ReceiptOf(FenceName(stream.id)) >= settled.receipt) return std::nullopt;
    return writer->Prepare({.operation = "FENCE",
                            .provenance = Provenance(),
                            .only_moves_rows = true,
                            .receipts = {{FenceName(stream.id), settled.receipt}}},
                           uncommitted);
  };
  Land(warehouse_, lease_, {.tables = {{TargetOf(*settled.intent), fence}}, .may_be_dropped = true});
  if (has_landed) MoveTo(settled, settled.intent->position);
  settled.intent.reset();
  return settled;
}

CatalogEntry Offsets::TargetOf(const StreamIntent& intent) const {
  const CatalogStatePtr state = warehouse_.catalog().State();
  const CatalogEntry* attached = state->attached ? state->attached->FindById(intent.target) : nullptr;
  return attached != nullptr ? *attached
                             : CatalogEntry{.name = intent.target, .definition = TableEntry{.location = intent.target}};
}

CatalogEntry Offsets::Settled(const StreamMove& move) const {
  const CatalogStatePtr state = warehouse_.catalog().State();
  const CatalogEntry* found = state->FindById(move.id);
  if (found == nullptr) Conflict(move.name, "dropped or replaced it");
  CatalogEntry entry = *found;
  if (move.is_empty()) {
    entry.stream().consumed = Now();
    return entry;
  }
  const bool is_running = entry.stream().intent && lease_.IsRunning(entry.stream().intent->lease);
  entry.stream() = Effective(entry);
  if (entry.stream().intent && is_running) Conflict(move.name, "is consuming it");
  entry.stream() = Fenced(entry);
  if (entry.stream().position.revision != move.from.revision) Conflict(move.name, "consumed it first");
  return entry;
}

void Offsets::Advance(std::span<const StreamMove> moves) const {
  for (const StreamMove& move : moves) {
    CatalogEntry entry = Settled(move);
    if (!move.is_empty()) MoveTo(entry.stream(), After(move));
    warehouse_.catalog().Put(entry);
  }
}

Receipts Offsets::Intend(std::span<const StreamMove> moves, const std::string& target) const {
  Receipts receipts;
  for (const StreamMove& move : moves) {
    CatalogEntry entry = Settled(move);
    if (!move.is_empty()) {
      // The clock keeps a catalog that was restored from a backup from reusing a number that the target holds.
      receipts[move.id] = entry.stream().receipt = std::max(entry.stream().receipt + 1, ToUnixMillis(Now()));
      entry.stream().intent = {After(move), target, lease_.name()};
    }
    warehouse_.catalog().Put(entry);
  }
  return receipts;
}

void Offsets::Conclude(std::span<const StreamMove> moves, bool has_landed) const {
  const CatalogStatePtr state = warehouse_.catalog().State();
  for (const StreamMove& move : moves) {
    const CatalogEntry* found = state->FindById(move.id);
    if (move.is_empty() || found == nullptr || !found->stream().intent ||
        found->stream().intent->lease != lease_.name())
      continue;
    CatalogEntry entry = *found;
    entry.stream().intent.reset();
    if (has_landed) MoveTo(entry.stream(), After(move));
    warehouse_.catalog().Put(entry);
  }
}

void Offsets::RequireIntended(const Receipts& receipts, const Table& target) const {
  if (receipts.empty()) return;
  const auto writer = target.Writer(false);
  const CatalogStatePtr state = warehouse_.catalog().State();
  for (const auto& [id, receipt] : receipts) {
    const CatalogEntry* entry = state->FindById(id);
    if (entry == nullptr || !entry->stream().intent || entry->stream().receipt != receipt)
      Conflict(entry == nullptr ? id : entry->name, "dropped it or moved its offset");
    if (writer->ReceiptOf(FenceName(id)) >= receipt) Conflict(entry->name, "took it over");
  }
}

}  // namespace lakewake
