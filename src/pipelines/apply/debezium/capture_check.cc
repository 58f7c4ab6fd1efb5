#include "lakewake/pipelines/apply/debezium/capture_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"

namespace lakewake::pipelines::debezium {

CaptureCheck::CaptureCheck(const std::optional<Capture>& earlier, bool takes_several_tables)
    : capture_(earlier.value_or(Capture())), is_first_batch_(!earlier), takes_several_tables_(takes_several_tables) {
  if (takes_several_tables) capture_.table.clear();
}

void CaptureCheck::AddTable(const ChangeEvent& event) {
  if (takes_several_tables_) return;
  std::vector<std::string> parts;
  for (const char* member : {"db", "schema", "table"}) {
    if (std::string part = TextMember(*event.source, member); !part.empty()) parts.push_back(std::move(part));
  }
  const std::string name = Join(parts, ".");
  if (capture_.table.empty()) capture_.table = name;
  if (name.empty() || name == capture_.table) return;
  throw MalformedData(fmt::format(
      "it is of the table {}, and the target's other events are of {}. Filter the source by table. If they are parts "
      "of one table, or it was renamed, write FORMAT debezium ('several.tables' = 'true')",
      name, capture_.table));
}

void CaptureCheck::AddPosition(const ChangeEvent& event, const Position& position) {
  if (!clock_) clock_ = ClockOf(event);
  const int64_t place = position.numbers.front();
  if (position.start == Position::Start::kSnapshot) first_snapshot_ = std::min(first_snapshot_.value_or(place), place);
  if (position.start == Position::Start::kNone) first_other_ = std::min(first_other_, place);
}

// If an event is older than the snapshot, the snapshot is not that of the first connector.
Capture CaptureCheck::Finish() const {
  Capture capture = capture_;
  if (is_first_batch_ && first_snapshot_ && *first_snapshot_ <= first_other_) capture.first_snapshot = *first_snapshot_;
  return capture;
}

}  // namespace lakewake::pipelines::debezium
