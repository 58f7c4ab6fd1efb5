// The way of one APPLY CHANGES:
//
//   request --> source --> layout --> batch --> destination --> steps
//   as it is    what FROM  columns,   the rows  the target,     by a first load, by one join,
//   written     names      rules      read      made ready      or key by key in a timeline
#include "lakewake/pipelines/apply/apply_changes.h"

#include <fmt/format.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/pipelines/apply/debezium/landing.h"
#include "lakewake/pipelines/apply/debezium/moved_rows.h"
#include "lakewake/pipelines/apply/first_load.h"
#include "lakewake/pipelines/apply/newest_rows.h"
#include "lakewake/pipelines/apply/order_checks.h"
#include "lakewake/pipelines/apply/preparation.h"
#include "lakewake/pipelines/apply/source_changes.h"
#include "lakewake/pipelines/apply/table_events.h"
#include "lakewake/pipelines/apply/timeline.h"

namespace lakewake::pipelines {
namespace {

// Type 1 with nothing to order against: the batch's last row for each key wins.
void Overwrite(const Batch& batch, Destination& destination) {
  const Layout& layout = batch.layout();
  const std::string last =
      batch.has_distinct_keys()
          ? ""
          : fmt::format("QUALIFY row_number() OVER (PARTITION BY {} ORDER BY seq DESC) = 1", Each(layout.keys));
  // Rows that a standard stream or a snapshot's difference gives have changed, so the target's values need not be read.
  const bool has_changed = batch.source().is_ordered() || batch.request().is_snapshot;
  const std::string differs = has_changed ? "true" : "NOT " + Same(layout.all, "b", "t");
  destination.Take(fmt::format(
      "FROM (SELECT b.*, t.address, {} AS action FROM (FROM lakewake$batch {}) b LEFT JOIN {} t ON {}) WHERE action IS "
      "NOT NULL",
      RowActionSql(differs), last, destination.Rows(), Same(layout.keys, "b", "t")));
}

void PlanSteps(const Batch& batch, Destination& destination, EventMemory& memory) {
  if (IsFirstLoad(batch, destination, memory)) {
    LoadFirst(batch, destination, memory);
    return;
  }
  if (batch.request().decoded) debezium::CompleteMovedRows(batch, destination);
  const std::optional<TableEvents> table_events = FindTableEvents(batch, destination, memory);
  if (!table_events) return;
  if (!batch.layout().needs_timeline) {
    Overwrite(batch, destination);
  } else if (!ApplyNewestRows(batch, *table_events, destination, memory)) {
    ApplyInOrder(batch, *table_events, destination, memory);
  }
}

// A statement whose source and columns are bound.
struct BoundApply {
  BoundApply(const sql::Binder& binder, const ApplyRequest& apply_request, std::optional<KnownTarget> known)
      : request(apply_request),
        target(std::move(known)),
        source(binder, request),
        layout(MakeLayout(binder, request, source, target, {})) {}

  const ApplyRequest& request;
  std::optional<KnownTarget> target;
  Source source;
  Layout layout;
};

// Fits the layout to what the side table holds.
void ConsultSideTable(const sql::Executor& executor, const sql::SideTable& side, BoundApply& bound) {
  // A target that has no rules yet may still have events, whose columns are then known to come from sources.
  if (const auto columns = RememberedColumns(side); bound.target.value().rules() == nullptr && !columns.empty())
    bound.layout = MakeLayout(executor, bound.request, bound.source, bound.target, columns);
  if (const auto earlier = RememberedSequence(side); earlier && bound.layout.sequence && !bound.request.keeps_history)
    WidenSequence(executor, bound.request, *earlier, bound.layout);
}

sql::Outcome RunApply(const Frames& frames, BoundApply& bound) {
  sql::StatementContext& context = frames.executor().context();
  std::optional<sql::SideTable> side;
  if (bound.target)
    ConsultSideTable(frames.executor(), side.emplace(context, bound.target->entry, sql::kAppliedEvents), bound);
  const Batch batch(frames, bound.request, bound.source, bound.layout);
  if (bound.target) CheckSourceTypes(batch, *bound.target);
  WarnOfNumbersInText(batch, /*is_first_run=*/!bound.target || bound.target->rules() == nullptr);
  const CatalogEntry entry = PrepareTarget(batch, bound.target);
  Destination destination(batch, entry, bound.target);
  if (destination.HasTaken()) return sql::Merged({});
  // The transaction now sees a newer state of the target.
  if (!side || !bound.layout.alterations.empty()) side.emplace(context, entry, sql::kAppliedEvents);
  EventMemory memory(frames, destination.layout(), *side);
  RequireSoundEvents(batch, destination, memory);
  PlanSteps(batch, destination, memory);
  const RowCounts counts = destination.Finish(memory.Store());
  // A rival may remember an event that outranks one of these, and change no row.
  if (bound.layout.sequence || side->exists()) side->CommitWith(destination.draft());
  return sql::Merged(counts);
}

class ApplyChanges final : public sql::WriteStatement {
 public:
  explicit ApplyChanges(sql::TokenCursor& cursor) : request_(ExpectApplyRequest(cursor)) {}

  sql::BoundStatement Bind(const sql::Binder& binder) const override {
    const std::optional<KnownTarget> target = FindTarget(binder.context(), request_.target);
    if (!request_.debezium) {
      return {[this, bound = std::make_shared<BoundApply>(binder, request_, target)](const sql::Executor& executor) {
        return RunApply(Frames(executor, request_.source.front()), *bound);
      }};
    }
    // Only the events tell which columns there are.
    return {
        [this, target, landing = std::make_shared<debezium::Landing>(binder, request_)](const sql::Executor& executor) {
          const Frames frames(executor, request_.source.front());
          const ApplyRequest* decoded = landing->Decode(frames, target);
          if (decoded == nullptr) return sql::Merged({});
          BoundApply bound(executor, *decoded, target);
          return RunApply(frames, bound);
        }};
  }

  sql::DataFlow Flow() const override {
    sql::DataFlow flow{.targets = {request_.target}, .from_items = {request_.source}, .expressions = request_.sequence};
    flow.expressions.insert(flow.expressions.end(), {request_.as_of, request_.delete_when});
    return flow;
  }

 private:
  ApplyRequest request_;
};

}  // namespace

sql::StatementPtr ParseApplyChanges(sql::TokenCursor& cursor) { return std::make_unique<ApplyChanges>(cursor); }

}  // namespace lakewake::pipelines
