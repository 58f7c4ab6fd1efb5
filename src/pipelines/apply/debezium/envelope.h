// The JSON that Kafka Connect's converter writes for one of Debezium's events.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakewake/files/json.h"
#include "lakewake/pipelines/apply/request.h"

namespace lakewake::pipelines::debezium {

// As ParseJson, but a number that is no integer of 64 bits keeps its spelling, as a binary value.
Json ParseEventJson(std::string_view text);
// The spelling of any number in such JSON, or nothing for another value.
std::optional<std::string> NumberText(const Json& value);
std::string EventJsonText(const Json& value);

// It points into the JSON that it was read from.
struct ChangeEvent {
  enum class Kind : uint8_t { kSnapshotRead, kRow, kDelete, kTruncate };

  Kind kind = Kind::kRow;
  const Json* before = nullptr;  // Null unless the event has it.
  const Json* after = nullptr;
  const Json* source = nullptr;
  const Json* fields = nullptr;  // The schemas of the row's columns. Null if the event has no schema.
};

// Nothing for a tombstone, a heartbeat or another message that changes no row. Throws MalformedData for anything else
// that is no change event.
std::optional<ChangeEvent> ReadChangeEvent(const Json& message);

struct Position {
  // What a PostgreSQL connector gives before it has seen any commit. The first transaction follows the snapshot, yet
  // its changes may have been logged before it. So its first number is to be raised to that of the snapshot.
  enum class Start : uint8_t { kNone, kSnapshot, kFirstTransaction };

  // They put the events of one row in the order in which they happened, and are the same if an event comes again.
  std::vector<int64_t> numbers;
  Start start = Start::kNone;
};

// Throws MalformedData if the connector is unknown, or the event does not tell.
Position PositionOf(const ChangeEvent& event);
// Nothing if the times of its connector may go back by any amount.
std::optional<SourceClock> ClockOf(const ChangeEvent& event);
// When it happened in the database, in microseconds since 1970.
int64_t SourceTimeOf(const ChangeEvent& event);

}  // namespace lakewake::pipelines::debezium
