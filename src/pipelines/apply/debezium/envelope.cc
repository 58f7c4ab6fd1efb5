#include "lakewake/pipelines/apply/debezium/envelope.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/schema.h"
#include "lakewake/base/text.h"
#include "lakewake/base/time.h"

namespace lakewake::pipelines::debezium {
namespace {

// NOLINTBEGIN(readability-identifier-naming): the parser chooses these names.
class SpellingKeeper final : public nlohmann::json_sax<Json> {
 public:
  explicit SpellingKeeper(Json& root) : root_(root) {}

  bool null() override { return Put(nullptr); }
  bool boolean(bool value) override { return Put(value); }
  bool number_integer(int64_t value) override { return Put(value); }
  bool number_unsigned(uint64_t value) override { return Put(value); }
  bool number_float(double /*value*/, const std::string& text) override {
    return Put(Json::binary({text.begin(), text.end()}));
  }
  bool string(std::string& value) override { return Put(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Open(Json::object()); }
  bool start_array(size_t /*size*/) override { return Open(Json::array()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool key(std::string& name) override {
    key_ = std::move(name);
    return true;
  }
  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    throw MalformedData(fmt::format("it is no JSON from byte {} on", position));
  }

 private:
  Json& Next() {
    if (open_.empty()) return root_;
    return open_.back()->is_array() ? open_.back()->emplace_back() : (*open_.back())[key_];
  }

  bool Put(Json value) {
    Next() = std::move(value);
    return true;
  }

  bool Open(Json empty) {
    if (std::cmp_greater(open_.size(), kMaxNesting)) throw MalformedData("it nests too deep");
    open_.push_back(&(Next() = std::move(empty)));
    return true;
  }

  Json& root_;
  std::vector<Json*> open_;
  std::string key_;
};
// NOLINTEND(readability-identifier-naming)

const Json* RowSchemaIn(const Json& schema) {
  for (const Json& part : MemberOrEmpty(schema, "fields")) {
    if (TextMember(part, "field") == "after") return FindMember(part, "fields");
  }
  return nullptr;
}

const Json* RowIn(const Json& payload, const char* name) {
  const Json* row = FindMember(payload, name);
  if (row != nullptr && !row->is_object()) throw MalformedData(fmt::format("its '{}' is no object of columns", name));
  return row;
}

[[noreturn]] void RefusePosition(std::string_view member) {
  throw MalformedData(fmt::format("its source has no usable '{}' to order it by. Add SEQUENCE BY", member));
}

int64_t IntegerIn(const Json& source, const char* member) {
  const std::optional<int64_t> number = ParseInteger(TextMember(source, member));
  if (!number) RefusePosition(member);
  return *number;
}

// An event's `lsn` says where its change was logged, and a transaction may commit long after that. `sequence` has the
// commit before the event's own too. The later of the two orders transactions by their commits, and seldom depends on
// which earlier commits a restarted connector has seen. A snapshot shows all commits before its `lsn`.
Position PostgresPosition(const ChangeEvent& event) {
  const std::string text = TextMember(*event.source, "sequence");
  const Json sequence = text.empty() ? Json::array() : ParseEventJson(text);
  const auto part = [&sequence](size_t i) {
    return sequence.is_array() && sequence.size() == 2 && sequence[i].is_string()
               ? ParseInteger(sequence[i].get_ref<const std::string&>())
               : std::nullopt;
  };
  const bool has_lsn = FindMember(*event.source, "lsn") != nullptr;
  const int64_t lsn = has_lsn || !part(1) ? IntegerIn(*event.source, "lsn") : part(1).value_or(0);
  const int64_t latest = std::max(part(0).value_or(0), lsn);
  const bool follows_no_commit = has_lsn && !part(0) && part(1);
  using enum Position::Start;
  // An incremental snapshot has no `lsn`. It borrows the place of the change that it is sent before.
  if (event.kind == ChangeEvent::Kind::kSnapshotRead) return {{latest, 0}, follows_no_commit ? kSnapshot : kNone};
  return {{latest, lsn}, follows_no_commit ? kFirstTransaction : kNone};
}

// The binary log is in the order of commits. A snapshot shows all that lies before its position.
std::vector<int64_t> BinlogPosition(const ChangeEvent& event) {
  const std::string file = TextMember(*event.source, "file");
  const std::optional<int64_t> number = ParseInteger(file.substr(file.rfind('.') + 1));
  if (!number) RefusePosition("file");
  return {*number, IntegerIn(*event.source, "pos"),
          event.kind == ChangeEvent::Kind::kSnapshotRead ? -1 : IntegerIn(*event.source, "row")};
}

// "00000027:00000758:0005"
void AddLogNumber(const Json& source, const char* member, std::vector<int64_t>& position) {
  const std::vector<std::string> parts = Split(TextMember(source, member), ':');
  if (parts.size() != 3) RefusePosition(member);
  for (const std::string& part : parts) {
    const char* end = part.data() + part.size();
    const auto [stop, error] = std::from_chars(part.data(), end, position.emplace_back(), 16);
    if (error != std::errc() || stop != end) RefusePosition(member);
  }
}

// A snapshot shows all commits up to its own number, and that one too.
std::vector<int64_t> SqlServerPosition(const ChangeEvent& event) {
  std::vector<int64_t> position;
  AddLogNumber(*event.source, "commit_lsn", position);
  if (event.kind == ChangeEvent::Kind::kSnapshotRead) {
    position.push_back(INT64_MAX);
    return position;
  }
  AddLogNumber(*event.source, "change_lsn", position);
  position.push_back(IntegerIn(*event.source, "event_serial_no"));
  return position;
}

}  // namespace

Json ParseEventJson(std::string_view text) {
  Json root;
  SpellingKeeper keeper(root);
  Json::sax_parse(text, &keeper);
  return root;
}

std::optional<std::string> NumberText(const Json& value) {
  if (value.is_binary()) return std::string(value.get_binary().begin(), value.get_binary().end());
  return value.is_number() ? std::optional(value.dump()) : std::nullopt;
}

std::string EventJsonText(const Json& value) {
  if (!value.is_structured()) return value.is_binary() ? NumberText(value).value_or("") : DumpJson(value);
  std::vector<std::string> parts;
  for (const auto& [name, member] : value.items())
    parts.push_back((value.is_object() ? DumpJson(name) + ':' : "") + EventJsonText(member));
  return value.is_object() ? '{' + Join(parts, ",") + '}' : '[' + Join(parts, ",") + ']';
}

std::optional<ChangeEvent> ReadChangeEvent(const Json& message) {
  const bool is_wrapped = message.contains("payload") && FindMember(message, "op") == nullptr;
  const Json& payload = is_wrapped ? message["payload"] : message;
  if (payload.is_null()) return std::nullopt;
  const std::string op = TextMember(payload, "op");
  if (op.empty() && payload.is_object()) {
    const auto given = std::ranges::count_if(payload, [](const Json& member) { return !member.is_null(); });
    const bool is_heartbeat = given == 1 && FindMember(payload, "ts_ms") != nullptr;
    const bool is_boundary = payload.contains("event_count") && FindMember(payload, "status") != nullptr;
    if (given == 0 || is_heartbeat || is_boundary || FindMember(payload, "tableChanges") != nullptr)
      return std::nullopt;
  }
  if (op == "m") return std::nullopt;
  using enum ChangeEvent::Kind;
  if (op.empty())
    throw MalformedData("it has no 'op'. Land the events whole, without a transformation that unwraps them");
  if (op.size() != 1 || op.find_first_of("rcudt") != 0) throw MalformedData(fmt::format("its op '{}' is unknown", op));
  ChangeEvent event{.before = RowIn(payload, "before"),
                    .after = RowIn(payload, "after"),
                    .source = &MemberOrEmpty(payload, "source"),
                    .fields = is_wrapped ? RowSchemaIn(MemberOrEmpty(message, "schema")) : nullptr};
  if (op == "r") event.kind = kSnapshotRead;
  if (op == "d") event.kind = kDelete;
  if (op == "t") event.kind = kTruncate;
  if (event.kind == kDelete && event.before == nullptr) throw MalformedData("it is a delete, and has no 'before'");
  if (op != "d" && op != "t" && event.after == nullptr) throw MalformedData("it has no 'after'");
  return event;
}

Position PositionOf(const ChangeEvent& event) {
  const std::string connector = TextMember(*event.source, "connector");
  if (connector == "postgresql") return PostgresPosition(event);
  if (connector == "mysql" || connector == "mariadb") return {BinlogPosition(event)};
  if (connector == "sqlserver") return {SqlServerPosition(event)};
  if (connector == "lakewake") return {std::vector{IntegerIn(*event.source, "commit_number")}};
  throw MalformedData(
      fmt::format("its connector is '{}', and only the positions of postgresql, mysql, mariadb, sqlserver and lakewake "
                  "are known. Add SEQUENCE BY",
                  connector));
}

// PostgreSQL gives the time of the commit. MySQL gives the start of the statement, which may run for long, and SQL
// Server a local time, which goes back in autumn. A table of lakewake's can be rolled back to an old commit.
std::optional<SourceClock> ClockOf(const ChangeEvent& event) {
  using std::chrono::hours;
  using std::chrono::minutes;
  const std::string connector = TextMember(*event.source, "connector");
  if (connector == "postgresql") return SourceClock{0, minutes(1), minutes(10)};
  if (connector == "mysql" || connector == "mariadb") return SourceClock{-1, hours(2), hours(24)};
  if (connector == "sqlserver") return SourceClock{INT64_MAX, hours(2), hours(24)};
  return std::nullopt;
}

int64_t SourceTimeOf(const ChangeEvent& event) {
  return FromUnixMillis(IntegerIn(*event.source, "ts_ms")).time_since_epoch().count();
}

}  // namespace lakewake::pipelines::debezium
