#pragma once

#include <duckdb/function/function_binder.hpp>

#include <string>
#include <utility>

namespace lakewake::sql {

using CallArguments = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

// Binds a call of a scalar function of DuckDB's or ours, with `arguments` and then `more`. Throws if there is none.
template <typename... More>
duckdb::unique_ptr<duckdb::Expression> BindSystemCall(duckdb::ClientContext& context, const std::string& function,
                                                      CallArguments arguments, More... more) {
  (arguments.push_back(std::move(more)), ...);
  duckdb::ErrorData error;
  auto call = duckdb::FunctionBinder(context).BindScalarFunction(
      duckdb::Identifier(DEFAULT_SCHEMA), duckdb::Identifier(function), std::move(arguments), error);
  if (!call) error.Throw();
  return call;
}

}  // namespace lakewake::sql
