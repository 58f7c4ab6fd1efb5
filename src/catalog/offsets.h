// Moves streams' offsets so that each change is delivered once.
//
// With a target in the catalog, the move is part of the same database transaction. With any other, it is first
// recorded as an intent, and the target's commit carries a receipt. Whoever meets an intent looks for its receipt: with
// it the move has happened. Without it, a commit may still be on its way, even from a process that has died. So the
// next consumer first commits a fence to the target. That takes the version which the late commit was made for, and a
// transaction that finds its fence when it retries gives up.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "lakewake/catalog/warehouse.h"

namespace lakewake {

// What a transaction does to a stream that it has consumed.
struct StreamMove {
  std::string id;
  std::string name;
  StreamPosition from;
  std::vector<Bound> to;
  std::vector<std::string> first_files;  // Of `to`.

  bool is_empty() const { return !from.has_initial_rows && from.offsets == to; }
};

using Receipts = std::map<std::string, int64_t>;

class Offsets {
 public:
  Offsets(Warehouse& warehouse, const Lease& lease) : warehouse_(warehouse), lease_(lease) {}

  // The stream as it is once an intent that has landed is taken into account. It writes nothing.
  Stream Effective(const CatalogEntry& stream) const;

  // The rest belong in a transaction of the catalog. They throw ConflictError if a rival consumer came first.
  void Advance(std::span<const StreamMove> moves) const;
  Receipts Intend(std::span<const StreamMove> moves, const std::string& target) const;
  // Ends the intents of Intend, once it is known what became of the commit.
  void Conclude(std::span<const StreamMove> moves, bool has_landed) const;

  // Throws ConflictError unless the intents of Intend are still open, and `target` has no fence for them.
  void RequireIntended(const Receipts& receipts, const Table& target) const;

  // The stream without its intent, which has then landed or never will. Its transaction must have ended.
  Stream Fenced(const CatalogEntry& stream) const;

 private:
  CatalogEntry TargetOf(const StreamIntent& intent) const;
  CatalogEntry Settled(const StreamMove& move) const;

  Warehouse& warehouse_;
  const Lease& lease_;
};

}  // namespace lakewake
