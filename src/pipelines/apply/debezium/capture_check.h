// Learns from the sources of a batch's events which table they capture, and where its stream of changes starts.
#pragma once

#include <cstdint>
#include <optional>

#include "lakewake/pipelines/apply/debezium/envelope.h"
#include "lakewake/pipelines/apply/target_record.h"

namespace lakewake::pipelines::debezium {

class CaptureCheck {
 public:
  // `earlier` is what the target's rules say, if it has taken events before.
  CaptureCheck(const std::optional<Capture>& earlier, bool takes_several_tables);

  // Throws MalformedData if the event is of another table than the others. Their rows would be taken for each other.
  void AddTable(const ChangeEvent& event);
  void AddPosition(const ChangeEvent& event, const Position& position);

  // Of the events whose positions were added.
  const std::optional<SourceClock>& clock() const { return clock_; }
  Capture Finish() const;

 private:
  Capture capture_;
  std::optional<SourceClock> clock_;
  bool is_first_batch_;
  bool takes_several_tables_;
  std::optional<int64_t> first_snapshot_;
  int64_t first_other_ = INT64_MAX;  // Of the events that follow a commit.
};

}  // namespace lakewake::pipelines::debezium
