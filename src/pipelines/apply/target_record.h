// What the catalog keeps about a target of APPLY CHANGES. Columns are known by their stable names.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lakewake::pipelines {

// A column of the source that SEQUENCE BY names.
struct SequenceName {
  std::string name;
  std::string stored_as;  // The target's column. Empty if it has none.

  bool operator==(const SequenceName&) const = default;
};

// Where a target's Debezium events come from.
struct Capture {
  std::string table;           // With its database and schema. Empty if it is not known, or there are several.
  int64_t first_snapshot = 0;  // The position of the snapshot that PostgreSQL's connector began with, or 0.

  bool operator==(const Capture&) const = default;
};

// The rules that a target's rows were written under, which later runs must keep.
struct ApplyRules {
  int64_t number = 0;  // The receipt that the target holds while these are in force.
  bool keeps_history = false;
  std::vector<std::string> keys;  // Sorted.
  std::vector<SequenceName> sequence;
  bool has_sequence_values = false;    // A run had SEQUENCE BY, even if that named no column.
  bool has_undated_rows = false;       // A run had neither SEQUENCE BY nor AS OF.
  std::map<std::string, bool> tracks;  // For each column that a source has given, whether its changes make versions.
  std::optional<Capture> capture;

  bool operator==(const ApplyRules&) const = default;
};

// A field of a source table, as the last run saw it.
struct SeenField {
  std::string name;
  std::string stored_as;  // The target's field. Empty if it has none.

  bool operator==(const SeenField&) const = default;
};

struct SeenTable {
  std::string uuid;
  std::map<std::string, SeenField> fields;  // By the stable names that lead to them, joined by line breaks.

  bool operator==(const SeenTable&) const = default;
};

// The record is stored before the rows commit, and a Delta table cannot commit together with the catalog. So it may
// list rules that never came into force, and the target's receipt says which did.
struct TargetRecord {
  std::vector<ApplyRules> rules;
  std::vector<SeenTable> sources;
  std::map<std::string, std::string> source_types;  // For each of the target's columns and their fields, as SQL.
  std::map<std::string, std::string> event_names;   // The column that each name in Debezium's events has stood for.
  std::set<std::string> became_text;                // The columns that have been in `Layout::became_text`.

  // Empty text gives an empty record. Throws MalformedData.
  static TargetRecord Decode(const std::string& text);
  std::string Encode() const;
  bool operator==(const TargetRecord&) const = default;

  // Each returns null if there is none.
  const ApplyRules* FindRules(int64_t number) const;
  const SeenTable* FindSource(const std::string& uuid) const;

  // Both make room by dropping the oldest. The rules of the number `in_force` stay.
  void PutRules(const ApplyRules& added, int64_t in_force);
  void PutSource(const SeenTable& seen);
};

// A positive number that is equal only for equal rules, whatever their own numbers.
int64_t NumberOf(ApplyRules rules);

}  // namespace lakewake::pipelines
