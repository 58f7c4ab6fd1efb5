#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakewake/base/literal.h"
#include "lakewake/pipelines/apply/debezium/encodings.h"
#include "lakewake/pipelines/apply/debezium/envelope.h"
#include "lakewake/pipelines/apply/request.h"

namespace lakewake::pipelines::debezium {

// What follows FORMAT debezium.
struct FormatOptions {
  std::string placeholder = "__debezium_unavailable_value";
  std::map<std::string, Encoding> encodings;  // By the column's name in lower case.
  bool takes_several_tables = false;
  bool trusts_positions = false;
  bool trusts_keys = false;
};

// What is known about the target. It is empty if that does not exist yet.
struct TargetColumns {
  std::vector<Field> columns;
  // The name now of each column that was renamed after events gave it, by its name then in lower case.
  std::map<std::string, std::string> renamed;
  bool is_delta = false;
};

// A row of the source table, or the delete of one.
struct DecodedRow {
  bool is_delete = false;
  Literal::Items texts;  // For each column so far, as `encodings.h` gives them.
  std::string marks;     // For each of those, a mark of `batch.h`.
};

// Decodes the events of one table, and learns its columns from them.
class EventDecoder {
 public:
  // The arguments must outlive the decoder.
  EventDecoder(const ApplyRequest& request, const FormatOptions& options, const Placeholder& placeholder,
               const TargetColumns& target);

  // The event must be no truncate. An update that changes the key gives a delete too. Throws MalformedData.
  std::vector<DecodedRow> Decode(const ChangeEvent& event);

  // Adds the keys, if no event has shown them and the target has them.
  void AdmitKeys();
  // The columns of the events so far that the statement uses.
  const std::vector<Field>& columns() const { return columns_; }
  // Whether a delete had what may be a placeholder in one of its keys, and a true value in another column. PostgreSQL's
  // connector sends a zero or empty text for a column that is outside the replica identity and cannot be NULL.
  bool has_blank_delete() const { return has_blank_delete_; }

 private:
  // A member of an event's row.
  struct Member {
    std::optional<size_t> place;  // Among `columns_`.
    bool is_used = false;
    bool is_key = false;
    const Field* in_target = nullptr;
    Encoding encoding;
    const Json* schema = nullptr;  // In `schemas_`.
  };

  const std::string& NameNow(const std::string& name, const Json& row) const;
  Member& MemberNamed(const std::string& name);
  bool IsBlankDelete(const Json& before);
  void LearnSchemas(const Json* fields, const Json& row);
  void Admit(Member& member, const Field& column);
  DecodedRow DecodeRow(const ChangeEvent& event, const Json& row, bool is_delete);
  Literal DecodeValue(const ChangeEvent& event, const std::string& name, Member& member, const Json& value);

  const ApplyRequest& request_;
  const FormatOptions& options_;
  const Placeholder& placeholder_;
  const TargetColumns& target_;
  std::vector<Field> columns_;
  std::map<std::string, Member> members_;
  bool has_blank_delete_ = false;
  Json schemas_;  // Of the last event's columns.
};

}  // namespace lakewake::pipelines::debezium
