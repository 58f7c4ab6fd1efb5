#include "lakewake/sql/engine/views.h"

#include <duckdb/main/client_data.hpp>
#include <duckdb/main/extension/extension_loader.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/interrupt.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/binding/lookups.h"
#include "lakewake/sql/engine/executor.h"
#include "lakewake/sql/engine/lockdown.h"
#include "lakewake/sql/engine/plan_failures.h"
#include "lakewake/sql/engine/view_barrier.h"
#include "lakewake/sql/engine/view_functions.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

using duckdb::Identifier;
using duckdb::unique_ptr;

constexpr size_t kDeepestViews = 100;

bool HasJoin(const duckdb::LogicalOperator& plan) {
  return (plan.children.size() > 1 && plan.type != duckdb::LogicalOperatorType::LOGICAL_UNION &&
          plan.type != duckdb::LogicalOperatorType::LOGICAL_MATERIALIZED_CTE) ||
         std::ranges::any_of(plan.children, [](const auto& child) { return HasJoin(*child); });
}

unique_ptr<duckdb::LogicalOperator> BindView(duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input,
                                             duckdb::TableIndex index, duckdb::vector<Identifier>& names) {
  Engine& engine = Engine::Of(context);
  return engine.statement()->Guard([&] {
    const Name name = Name::Parse(input.inputs.at(0).ToString()).value_or(Name{{{}}});
    const CatalogEntry view = EntryOfKind(engine.statement()->resolver(), name, CatalogEntry::Kind::kView);
    return AsViewRelation(engine, view, BindViewQuery(engine, input.binder, view), input, index, names);
  });
}

duckdb::BoundStatement BindAsOwner(Engine& engine, duckdb::optional_ptr<duckdb::Binder> parent,
                                   const CatalogEntry& view) {
  StatementContext& context = *engine.statement();
  NameContext names = NamesInside(context.name_context(), view, view.view().default_schema);
  names.access = names.access.Inside(view);
  const Override inside(context.name_context(), std::move(names));
  const int64_t hidden_before = context.hidden_sources;
  duckdb::BoundStatement bound = BindStoredQuery(engine, parent, view.view().query);
  const bool may_hide_rows = context.hidden_sources > hidden_before ||
                             (!context.session_access().is_administrator() && ReadsOutsideWarehouse(*bound.plan));
  if (may_hide_rows && MayFailOnValue(*bound.plan)) context.hides_values_in_errors = true;
  return bound;
}

}  // namespace

duckdb::BoundStatement BindStoredQuery(Engine& engine, duckdb::optional_ptr<duckdb::Binder> parent,
                                       const std::string& text) {
  StatementContext& context = *engine.statement();
  const CatalogOnly isolated(engine);
  const ParsedSql query = engine.Parse(text);
  if (query.statement->type != duckdb::StatementType::SELECT_STATEMENT)
    throw StatementError("Expected one query, whose columns are known before it runs.");
  if (context.probe() != nullptr && context.probe()->marks_clocks)
    MarkClocks(*query.statement->Cast<duckdb::SelectStatement>().node);
  try {
    duckdb::BoundStatement bound = isolated.NewBinder(parent)->Bind(*query.statement);
    for (Identifier& name : bound.names) name = Identifier(query.rewritten.UserName(name.GetIdentifierName()));
    return bound;
  } catch (const duckdb::Exception& error) {
    context.RethrowFailure();
    ThrowEngineError(duckdb::ErrorData(error), *query.script, query.rewritten);
  }
}

CatalogOnly::CatalogOnly(Engine& engine)
    : engine_(engine),
      sees_session_(engine.statement()->name_context().sees_session, false),
      temporary_objects_(duckdb::ClientData::Get(engine.client()).temporary_objects, engine.empty_database()) {}

duckdb::shared_ptr<duckdb::Binder> CatalogOnly::NewBinder(duckdb::optional_ptr<duckdb::Binder> parent) const {
  auto binder = duckdb::Binder::CreateBinder(engine_.client(), parent, duckdb::BinderType::VIEW_BINDER);
  binder->macro_binding = nullptr;
  binder->lambda_bindings = nullptr;
  binder->SetCatalogLookupCallback([&context = *engine_.statement()](duckdb::CatalogEntry& entry) {
    context.Guard([&] {
      const std::string& name = entry.name.GetIdentifierName();
      if (entry.type != duckdb::CatalogType::SCHEMA_ENTRY && !entry.internal)
        throw StatementError(
            fmt::format("{} belongs to this connection, and a view can name only what the warehouse has.", name));
      if (NeedsAdministrator(entry)) context.access().RequireAdministrator("call " + name);
      if (context.probe() != nullptr && IsVolatileFunction(entry)) context.probe()->volatile_function = name;
    });
  });
  return binder;
}

NameContext NamesInside(const NameContext& outer, const CatalogEntry& entry, const Namespace& default_schema) {
  if (std::ranges::count(outer.open_ids, entry.id) > 0)
    throw StatementError(fmt::format("The {} {} refers to itself. Replace it with one that does not.",
                                     KindName(entry.kind()), entry.name));
  if (outer.open_ids.size() >= kDeepestViews)
    throw StatementError("Views and macros nest deeper than the limit of 100.");
  NameContext inside{NameResolver(outer.resolver.state(), default_schema), outer.access, false, {}, outer.open_ids};
  inside.open_ids.push_back(entry.id);
  return inside;
}

unique_ptr<duckdb::LogicalOperator> AsViewRelation(Engine& engine, const CatalogEntry& view,
                                                   duckdb::BoundStatement bound,
                                                   const duckdb::TableFunctionBindInput& input,
                                                   duckdb::TableIndex index, duckdb::vector<Identifier>& names) {
  names = bound.names;
  std::ranges::copy_n(input.ref.column_name_alias.begin(),
                      std::min(std::ssize(names), std::ssize(input.ref.column_name_alias)), names.begin());
  duckdb::QueryResult::DeduplicateColumns(names);
  duckdb::vector<unique_ptr<duckdb::Expression>> columns;
  for (const auto& [type, binding] : ColumnsOf(*bound.plan))
    columns.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(names.at(columns.size()), type, binding));
  if (view.view().is_secure || !engine.statement()->access().is_administrator())
    bound.plan = BehindBarrier(view.name, std::move(bound.plan));
  auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(index, std::move(columns));
  projection->AddChild(std::move(bound.plan));
  return projection;
}

std::vector<QueryColumn> ColumnsIfReadable(Engine& engine, const CatalogEntry& entry) {
  StatementContext& context = *engine.statement();
  if (context.probe() != nullptr) return {};
  // The statement must neither consume a stream that it only lists, nor fail for a view that does.
  const auto trial = std::make_shared<StatementContext>(context.shared_transaction(), context.resolver().current(),
                                                        SessionNames(), context.access());
  trial->wants_only_columns = true;
  const InnerStatement inner(engine, trial);
  const auto script = std::make_shared<const Script>("FROM " + FullName(entry).Text());
  std::vector<QueryColumn> columns;
  Succeeds([&] { columns = EngineExecutor(engine, script, nullptr).ColumnsOfView(script->statements().at(0)); });
  return columns;
}

duckdb::BoundStatement BindViewQuery(Engine& engine, duckdb::optional_ptr<duckdb::Binder> parent,
                                     const CatalogEntry& view) {
  const Access& reader = engine.statement()->access();
  reader.Require(Privilege::kSelect, view);
  const bool hides_text = view.view().is_secure && !reader.Holds(Privilege::kOwn, view);
  ViewProbe* probe = engine.statement()->probe();
  const auto earlier_uses = probe != nullptr ? std::ssize(probe->uses) : 0;
  if (probe != nullptr) {
    probe->view_ids.push_back(view.id);
    probe->texts += fmt::format("({}) {}\n", Join(view.view().column_names, ", "), view.view().query);
  }
  duckdb::BoundStatement bound;
  try {
    bound = BindAsOwner(engine, parent, view);
  } catch (const StatementError& error) {
    engine.statement()->ForgetFailure();
    throw StatementError(
        fmt::format("View {} cannot be read. {}", view.name, hides_text ? "Its owner can see why." : error.what()));
  }
  if (probe != nullptr && HasJoin(*bound.plan))
    probe->joined_views.push_back({view, {probe->uses.begin() + earlier_uses, probe->uses.end()}, reader});
  for (size_t i = 0; i < std::min(bound.names.size(), view.view().column_names.size()); ++i)
    bound.names[i] = Identifier(view.view().column_names[i]);
  duckdb::QueryResult::DeduplicateColumns(bound.names);
  return bound;
}

Columns ColumnsOf(duckdb::LogicalOperator& plan) {
  plan.ResolveOperatorTypes();
  Columns columns;
  for (const duckdb::ColumnBinding& binding : plan.GetColumnBindings())
    columns.emplace_back(plan.types.at(columns.size()), binding);
  return columns;
}

void RegisterViews(Engine& engine) {
  duckdb::TableFunction view(Identifier(kViewFunction), {duckdb::LogicalType::VARCHAR}, nullptr);
  view.bind_operator = BindView;
  duckdb::ExtensionLoader(*engine.client().db, "lakewake").RegisterFunction(view);
  RegisterBarriers(engine);
}

}  // namespace lakewake::sql
