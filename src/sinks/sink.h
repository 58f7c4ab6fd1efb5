// A sink is a target that commits elsewhere. It stores, in the same transaction as the rows, how far it has got, and
// that position is the truth: whoever syncs asks for it first, and so a lost reply or a restored backup needs no care.
//
//   Open, and then for each transaction:  Begin, Write ..., Commit
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/arrow.h"
#include "lakewake/base/error.h"
#include "lakewake/base/schema.h"

namespace lakewake::sinks {

// What a user says about a target. None of it is secret once ShownAddress has been applied.
struct SinkTarget {
  std::string address;  // Its scheme chooses the kind of sink.
  std::string table;
  std::string topic;
  std::string format;
  bool takes_over = false;  // A target that holds rows which this sink did not write may be overwritten.
  std::map<std::string, std::string> options;  // The rest, which a sink honours or refuses by name.
};

// The source, as the rows of one transaction have it.
struct SinkLayout {
  std::string source_name;
  std::string source_format;   // "iceberg", "delta" or "view"
  std::vector<Field> columns;  // A column keeps its `stable_name` through a rename.
  std::vector<size_t> key;     // Places in `columns`. It is never empty if the sink needs a key.
};

// What the rows of a transaction are.
enum class SinkWrite : uint8_t {
  kChanges,     // Those since the stored position. The sink first follows any change of the columns.
  kFirstPiece,  // The start of a first copy. It takes the place of a copy that was left unfinished.
  kPiece,       // More of that copy. A sink that cannot compare also gets all rows again in this way.
  kAllRows,     // All of the source's rows, to which the target is made equal. Only for a sink that can compare.
};

// The keys in which a target differs from the rows that it was given.
struct SinkDifferences {
  struct Key {
    enum class Kind : uint8_t { kMissing, kExtra, kDifferent };

    Kind kind = Kind::kMissing;
    std::string text;  // "id = 7"
  };

  int64_t missing = 0;
  int64_t extra = 0;
  int64_t different = 0;
  std::vector<Key> some;  // At most kMostShownKeys.

  bool empty() const { return missing + extra + different == 0; }
};
constexpr size_t kMostShownKeys = 100;

// Another copy of this sink is writing, or has taken its place. Trying again would only fight it.
class RivalSinkError : public ConflictError {
 public:
  using ConflictError::ConflictError;
};

// The target's rows are not those of its position, as after an edit by hand. A sink that can compare is then repaired.
class TargetDriftError : public DataError {
 public:
  using DataError::DataError;
};

// One connection to one target. One thread uses it at a time, and its calls heed CheckInterrupt. After any error it is
// of no more use, and destroying it abandons the open transaction. ServiceError means that a new one may succeed, and
// says nothing about whether a Commit landed.
class Sink {
 public:
  struct Traits {
    bool needs_key = true;
    bool takes_each_commit = false;  // Otherwise a net change will do.
    bool can_compare = false;
    bool mirrors_source = true;  // Otherwise it only passes changes on, and holds no rows that could become wrong.
    // It cannot tell that a key repeats. So when one row of a key is deleted, it must be given any other row again.
    bool needs_remaining_rows = false;
  };

  using Admission = std::function<void(const std::string& position)>;

  Sink() = default;
  virtual ~Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  virtual Traits traits() const = 0;

  // Connects, makes sure that no other copy of the sink can write from now on, and only then reads the position. There
  // is none if no transaction has been committed. Throws Error if the target is another's and may not be taken over.
  // `admit` first sees the position as it stands, and may throw, so that a mistaken sync does not stop the right one.
  virtual std::optional<std::string> Open(const Admission& admit) = 0;
  // After Open gave none: a position that no longer describes the target's rows, but still says whose they are.
  virtual std::optional<std::string> DoubtedPosition() const { return std::nullopt; }

  // Throws if a later piece of the same commit, which has this layout, would be refused.
  virtual void Foresee(const SinkLayout& /*later*/) {}
  // Throws UnsupportedError, naming the column, if the target cannot hold the layout exactly.
  virtual void Begin(const SinkLayout& layout, SinkWrite write) = 0;
  // `rows` have the layout's columns. Changes then have `_change_type`, and the two rows of an update are neighbours.
  // If the sink takes each commit, `_commit_version`, `_commit_timestamp` and `_change_ordinal` follow for all rows;
  // the version is NULL for a view. Within one commit a key has one change, unless it repeats in the source.
  virtual void Write(const BatchPtr& rows) = 0;
  // `position` is short UTF-8 text that only the caller reads. With `ends_copy`, this was the last piece. A sink that
  // can hide a copy until then does so.
  virtual void Commit(const std::string& position, bool ends_copy) = 0;
  // After the Commit that ended a copy: how the target differed from the copy, if it had rows and was made equal.
  virtual std::optional<SinkDifferences> RepairedByCopy() const { return std::nullopt; }

  // To verify a target, and change nothing in it: OpenToCompare, Begin with kAllRows, Write ..., Compare. The first
  // shuts nobody out, and fixes the moment at which the target is seen. Both throw UnsupportedError by default.
  virtual std::optional<std::string> OpenToCompare();
  // It may also come before the Commit of kAllRows, and then says what that will repair.
  virtual SinkDifferences Compare();

  // A sentence that tells the user how to make the target start afresh.
  virtual std::string HowToStartAgain() const = 0;
};

using SinkPtr = std::unique_ptr<Sink>;
using SinkWarning = std::function<void(const std::string&)>;

// Checks the target's words and connects to nothing. Throws UsageError, which never quotes a secret.
SinkPtr MakeSink(const SinkTarget& target, const SinkWarning& warn);

// Whether the address or an option holds a password or the like, which a catalog must not store.
bool HoldsSecret(const SinkTarget& target);
// The address without any secret.
std::string ShownAddress(const std::string& address);

}  // namespace lakewake::sinks
