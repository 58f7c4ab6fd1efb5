#include "lakewake/sql/engine/traced_query.h"

#include <duckdb/main/settings.hpp>
#include <duckdb/optimizer/expression_rewriter.hpp>
#include <duckdb/optimizer/rule/distributivity.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/subquery/flatten_dependent_join.hpp>
#include <duckdb/planner/subquery/recursive_dependent_join_planner.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "lakewake/sql/engine/implicit_casts.h"
#include "lakewake/sql/engine/path_checks.h"
#include "lakewake/sql/engine/plan_failures.h"
#include "lakewake/sql/engine/relation_scan.h"
#include "lakewake/sql/engine/uuid_comparisons.h"
#include "lakewake/sql/engine/view_functions.h"

namespace lakewake::sql {
namespace {

// For a list, DuckDB would number the outer rows and join on that, so one new row would give all others new keys.
void JoinOnValues(duckdb::LogicalOperator& node) {
  for (const auto& child : node.children) JoinOnValues(*child);
  if (node.type != duckdb::LogicalOperatorType::LOGICAL_DEPENDENT_JOIN) return;
  auto& join = node.Cast<duckdb::LogicalDependentJoin>();
  if (std::exchange(join.perform_delim, true)) return;
  duckdb::CorrelatedColumns values;
  for (size_t i = 0; i < join.correlated_columns.size(); ++i) {
    if (i != join.correlated_columns.GetDelimIndex()) values.AddColumnToBack(join.correlated_columns[i]);
  }
  join.correlated_columns = values;
}

// No optimizer runs, since it may fold a filter away by what is true of one version.
void Decorrelate(duckdb::Binder& binder, duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
  using Setting = duckdb::DelimJoinAsCteSetting;
  duckdb::ClientContext& client = binder.context;
  duckdb::RecursiveDependentJoinPlanner::Plan(binder, plan);
  JoinOnValues(*plan);
  const auto set = [&client](bool value) {
    duckdb::Settings::Set<Setting>(client, duckdb::SetScope::SESSION, duckdb::Value::BOOLEAN(value));
  };
  const bool was_set = duckdb::Settings::Get<Setting>(client);
  set(false);
  try {
    plan = duckdb::FlattenDependentJoins::DecorrelateIndependent(binder, std::move(plan));
  } catch (...) {
    set(was_set);
    throw;
  }
  set(was_set);
  // This brings out a join's key where each operand of an OR repeats it.
  duckdb::ExpressionRewriter rewriter(client);
  rewriter.rules.push_back(duckdb::make_uniq<duckdb::DistributivityRule>(rewriter));
  rewriter.VisitOperator(*plan);
}

std::optional<std::string> FindOtherRows(const duckdb::LogicalOperator& node) {
  if (node.type == duckdb::LogicalOperatorType::LOGICAL_SAMPLE) return "SAMPLE";
  if (node.type == duckdb::LogicalOperatorType::LOGICAL_GET) {
    const auto& get = node.Cast<duckdb::LogicalGet>();
    const Relation* relation = RelationOf(get);
    if (relation != nullptr ? !relation->use : !IsPureTableFunction(get))
      return "rows that are not the current ones of a warehouse table, such as a file, a stream or a version clause";
  }
  for (const auto& child : node.children) {
    if (auto found = FindOtherRows(*child)) return found;
  }
  return std::nullopt;
}

}  // namespace

TracedQuery Trace(Engine& engine, const std::function<duckdb::BoundStatement(duckdb::Binder&)>& bind,
                  const PlanPurpose& purpose) {
  StatementContext& context = *engine.statement();
  if (context.probe() != nullptr)
    throw UnsupportedError("The changes of a query cannot be worked out if it reads the changes of a view.");
  TracedQuery traced;
  duckdb::shared_ptr<duckdb::Binder> binder;
  const auto bind_probed = [&](bool marks_clocks) {
    traced.found = {.marks_clocks = marks_clocks};
    const Override<ViewProbe*> probing(context.probe(), &traced.found);
    binder = duckdb::Binder::CreateBinder(engine.client());
    duckdb::BoundStatement bound = bind(*binder);
    ReplaceGuessingCasts(engine.client(), *bound.plan);
    CompareUuidsByValue(engine.client(), *bound.plan);
    AddPathChecks(engine.client(), *bound.plan);
    Decorrelate(*binder, bound.plan);
    return bound;
  };
  duckdb::BoundStatement bound;
  try {
    bound = bind_probed(true);
    traced.clock = traced.found.clock ? traced.found.clock : FindClock(*bound.plan);
    traced.clock_in_condition = FindClockInCondition(*bound.plan);
  } catch (const Error&) {
    // A marked clock has no value, which the arguments of a table function need.
    if (!traced.found.clock) throw;
    context.ForgetFailure();
    traced.clock = traced.clock_in_condition = traced.found.clock;
  }
  if (traced.clock) bound = bind_probed(false);
  traced.volatile_function = traced.found.volatile_function;
  traced.other_rows = FindOtherRows(*bound.plan);
  traced.names = duckdb::IdentifiersToStrings(bound.names);
  traced.types = bound.types;
  if (traced.volatile_function || traced.other_rows) return traced;
  try {
    traced.plan = ReadPlan(engine.client(), *bound.plan, traced.found, purpose);
  } catch (const incremental::Obstacle& obstacle) {
    traced.obstacle = obstacle.what();
  }
  return traced;
}

}  // namespace lakewake::sql
