#include "lakewake/sql/syntax/json_paths.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "lakewake/base/text.h"

namespace lakewake::sql {
namespace {

bool OpensBracket(const Token& token) { return token.kind == Token::Kind::kSymbol && token.IsOneOf({"(", "[", "{"}); }
bool ClosesBracket(const Token& token) { return token.kind == Token::Kind::kSymbol && token.IsOneOf({")", "]", "}"}); }

bool StartsLaterClause(const Token& token) {
  return token.IsOneOf({"WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT",
                        "INTERSECT", "WITH"});
}

// Whether the token at `at` is a colon with no space on either side, before a key or a subscript.
bool IsPathColon(Tokens tokens, size_t at) {
  const auto touches_next = [tokens](size_t place) {
    return std::to_address(tokens[place].text.end()) == tokens[place + 1].text.data();
  };
  return at > 0 && tokens[at].Is(":") && touches_next(at - 1) && touches_next(at) &&
         (tokens[at + 1].is_name() || tokens[at + 1].Is("["));
}

class PathFinder {
 public:
  PathFinder(Tokens tokens, const Brackets& brackets, const PathRules& rules)
      : tokens_(tokens), brackets_(brackets), rules_(rules) {}

  FoundPaths Run() && {
    for (size_t at = 0; at + 1 < tokens_.size(); ++at) Visit(at);
    for (const JsonPath& column : flatten_columns_) {
      const bool is_flattens = column.steps - column.begin == 1
                                   ? !found_.flatten_calls.empty()
                                   : flatten_aliases_.contains(Lowercase(tokens_[column.begin].Unquoted()));
      if (is_flattens) found_.by_begin.emplace(column.begin, column);
    }
    return std::move(found_);
  }

 private:
  // What the commas of a level separate.
  enum class Items : uint8_t { kValues, kColumns, kTables, kSliceBounds, kMembers };

  // The inside of one pair of brackets.
  struct Level {
    Items items = Items::kValues;
    size_t item = 0;              // Where the current one starts.
    size_t operand = 0;           // Where the latest name, with its dots, calls, subscripts and casts, starts.
    size_t path_end = 0;          // The words before this place are keys.
    bool awaits_colon = false;    // That of a lambda, or of a struct's member.
    bool is_pivot = false;        // Its lists take aliases as a SELECT does.
    bool has_rows = false;        // It is in VALUES, whose brackets hold no tables.
    bool is_function = false;     // Its FROM is that of EXTRACT or the like.
    bool is_distinct_on = false;  // The first column comes after it.
  };

  const Token& Before(size_t at, size_t count = 1) const { return at >= count ? tokens_[at - count] : tokens_.back(); }

  bool IsKeywordAt(size_t at) const { return tokens_[at].kind == Token::Kind::kWord && !Before(at).Is("."); }

  bool EndsOperand(size_t at) const {
    if (IsKeywordAt(at) && at >= levels_.back().path_end)
      return !rules_.is_reserved(tokens_[at].text) || tokens_[at].IsOneOf({"END", "NULL"});
    return tokens_[at].kind != Token::Kind::kSymbol || ClosesBracket(tokens_[at]);
  }

  void Visit(size_t at) {
    const Token& token = tokens_[at];
    Level& level = levels_.back();
    if (ClosesBracket(token)) {
      Close(at);
    } else if (OpensBracket(token)) {
      Open(at);
    } else if (at < level.path_end) {
      return;
    } else if (token.Is(":")) {
      VisitColon(at);
    } else if (token.Is(",")) {
      level.item = at + 1;
      level.awaits_colon |= level.items == Items::kMembers;
    } else if (token.kind != Token::Kind::kSymbol) {
      if (!Before(at).IsOneOf({".", "::"})) level.operand = at;
      if (IsKeywordAt(at)) VisitKeyword(at);
      if (token.IsOneOf({"VALUE", "THIS"})) VisitFlattenColumn(at);
    }
  }

  void Open(size_t at) {
    Level& outer = levels_.back();
    const Token& before = Before(at);
    const bool is_step = at < outer.path_end;
    const bool follows_operand = at > 0 && EndsOperand(at - 1) && !before.Is("BY");
    if (!is_step && !follows_operand && !before.IsOneOf({"CAST", "TRY_CAST"})) outer.operand = at;
    Level inner{.item = at + 1};
    if (tokens_[at].Is("{")) {
      inner.items = Items::kMembers;
      inner.awaits_colon = true;
    } else if (tokens_[at].Is("[")) {
      const bool is_list = before.kind == Token::Kind::kSymbol
                               ? !ClosesBracket(before) && !before.Is("*")
                               : at > 0 && IsKeywordAt(at - 1) &&
                                     (!EndsOperand(at - 1) || before.Is("BETWEEN") ||
                                      (before.Is("BY") && Before(at, 2).IsOneOf({"GROUP", "ORDER", "PARTITION"})));
      if (!is_step && !is_list) inner.items = Items::kSliceBounds;
    } else if (before.IsOneOf({"PIVOT", "UNPIVOT"}) || (outer.is_pivot && before.Is("IN"))) {
      inner.items = Items::kColumns;
      inner.is_pivot = true;
    } else if (outer.items == Items::kTables && outer.item == at && !outer.has_rows) {
      inner.items = Items::kTables;
    }
    inner.is_function = before.IsOneOf({"EXTRACT", "TRIM", "SUBSTRING", "OVERLAY"});
    inner.is_distinct_on = before.Is("ON") && Before(at, 2).Is("DISTINCT");
    levels_.push_back(inner);
  }

  void Close(size_t at) {
    if (levels_.size() == 1) return;
    const bool was_distinct_on = levels_.back().is_distinct_on;
    levels_.pop_back();
    Level& level = levels_.back();
    if (was_distinct_on) level.item = at + 1;
    const size_t call = level.operand;
    const bool ends_parse_json = ParsesJson(tokens_[call]) && tokens_[call + 1].Is("(") &&
                                 brackets_.After(call + 1) == at + 1 &&
                                 !rules_.is_users_macro(Lowercase(tokens_[call].text));
    const Token& next = tokens_[at + 1];
    const bool is_cast = next.Is("::") || (next.Is("AS") && Before(call, 2).IsOneOf({"CAST", "TRY_CAST"}));
    if (ends_parse_json && (next.Is("[") || is_cast)) AddPath(at + 1);
  }

  void VisitKeyword(size_t at) {
    Level& level = levels_.back();
    const Token& word = tokens_[at];
    const Token& next = tokens_[at + 1];
    const auto start = [&](Items items) {
      level.items = items;
      level.item = at + 1;
      level.has_rows = false;
    };
    if (level.items == Items::kSliceBounds || level.items == Items::kMembers || word.Is("LAMBDA")) {
      level.awaits_colon |= word.Is("LAMBDA") && SeesLambdaParameters(at + 1);
    } else if (word.IsOneOf({"SELECT", "RETURNING"}) || (level.is_pivot && word.IsOneOf({"ON", "USING"}))) {
      start(Items::kColumns);
    } else if (word.IsOneOf({"DISTINCT", "ALL", "LATERAL"}) && level.item == at) {
      level.item = at + 1;
    } else if (IsFromClause(at) || word.IsOneOf({"JOIN", "USING"})) {
      start(Items::kTables);
    } else if (word.IsOneOf({"PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER"}) &&
               (level.items != Items::kTables || level.item == at)) {
      start(Items::kTables);
      level.is_pivot = true;
    } else if (word.Is("VALUES") && next.Is("(")) {
      level.has_rows = true;
    } else if (word.Is("FLATTEN") && next.Is("(")) {
      VisitFlatten(at);
    } else if (EndsColumnsAndTables(at)) {
      start(Items::kValues);
    }
  }

  bool SeesLambdaParameters(size_t at) const {
    const auto is_parameter = [](const Token& token) { return token.is_name() || token.kind == Token::Kind::kString; };
    while (is_parameter(tokens_[at]) && tokens_[at + 1].Is(",")) at += 2;
    return is_parameter(tokens_[at]) && tokens_[at + 1].Is(":");
  }

  bool IsFromClause(size_t at) const {
    const bool compares = Before(at).Is("DISTINCT") && Before(at, 2).IsOneOf({"IS", "NOT"});
    return tokens_[at].Is("FROM") && !compares && !levels_.back().is_function;
  }

  // These words have other uses too: WITHIN GROUP, * EXCEPT, WITH ORDINALITY and WITH TIME ZONE.
  bool EndsColumnsAndTables(size_t at) const {
    return StartsLaterClause(tokens_[at]) && !Before(at).IsOneOf({"WITHIN", "*", "AS"}) &&
           !tokens_[at + 1].IsOneOf({"ORDINALITY", "TIME"});
  }

  void VisitFlatten(size_t at) {
    const bool is_wrapped = Before(at).Is("(") && Before(at, 2).Is("TABLE");
    const Level& level = levels_.back();
    if (!is_wrapped && (level.items != Items::kTables || level.item != at)) return;
    found_.flatten_calls.push_back(at);
    size_t alias = brackets_.After(is_wrapped ? at - 1 : at + 1);
    if (tokens_[alias].Is("AS")) ++alias;
    flatten_aliases_.insert(Lowercase(tokens_[alias].Unquoted()));
  }

  void VisitFlattenColumn(size_t at) {
    const size_t begin = levels_.back().operand;
    const bool is_column = begin == at || (begin + 2 == at && Before(at).Is("."));
    if (!is_column || tokens_[at + 1].IsOneOf({"(", ".", ":"})) return;
    flatten_columns_.push_back(
        {begin, at + 1, tokens_[at + 1].Is("[") ? EndOfSteps(tokens_, brackets_, at + 1) : at + 1});
  }

  void VisitColon(size_t at) {
    Level& level = levels_.back();
    if (std::exchange(level.awaits_colon, false) || level.items == Items::kSliceBounds) return;
    const bool follows_first_word = level.item + 1 == at;
    if (level.items == Items::kTables && follows_first_word) {
      level.item = at + 1;
      return;
    }
    if (!IsPathColon(tokens_, at) || !EndsOperand(at - 1) || EndOfSteps(tokens_, brackets_, at) == at) return;
    if (level.items == Items::kColumns && follows_first_word && Before(at).is_name() && !HasAlias(at)) {
      if (!found_.first_ambiguous) found_.first_ambiguous = at - 1;
      if (!rules_.prefers_paths) return;
    }
    AddPath(at);
  }

  // Whether the column whose path starts at `at` is named with AS.
  bool HasAlias(size_t at) const {
    for (at = EndOfSteps(tokens_, brackets_, at); at + 1 < tokens_.size(); at = brackets_.After(at)) {
      const Token& token = tokens_[at];
      if (token.Is(",") || ClosesBracket(token)) return false;
      if (!IsKeywordAt(at) || IsPathColon(tokens_, at - 1)) continue;
      if (token.Is("AS")) return true;
      if (IsFromClause(at) || EndsColumnsAndTables(at) || token.Is("SELECT")) return false;
    }
    return false;
  }

  void AddPath(size_t steps) {
    Level& level = levels_.back();
    level.path_end = EndOfSteps(tokens_, brackets_, steps);
    found_.by_begin.emplace(level.operand, JsonPath{level.operand, steps, level.path_end});
  }

  Tokens tokens_;
  const Brackets& brackets_;
  const PathRules& rules_;
  std::vector<Level> levels_ = {Level()};
  std::vector<JsonPath> flatten_columns_;  // They count if the statement turns out to have such a FLATTEN.
  std::set<std::string> flatten_aliases_;
  FoundPaths found_;
};

}  // namespace

Brackets::Brackets(Tokens tokens) : after_(tokens.size(), tokens.size() - 1) {
  std::vector<size_t> open;
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    if (OpensBracket(tokens[at])) {
      open.push_back(at);
      continue;
    }
    after_[at] = at + 1;
    if (!ClosesBracket(tokens[at]) || open.empty()) continue;
    after_[open.back()] = at + 1;
    open.pop_back();
  }
}

size_t EndOfSteps(Tokens tokens, const Brackets& brackets, size_t at) {
  while (true) {
    const bool has_colon = IsPathColon(tokens, at);
    const size_t step = has_colon || tokens[at].Is(".") ? at + 1 : at;
    if (tokens[step].Is("[") && !tokens[at].Is(".") && tokens[brackets.After(step) - 1].Is("]")) {
      at = brackets.After(step);
    } else if (step != at && tokens[step].is_name() && !tokens[step + 1].Is("(")) {
      at = step + 1;
    } else {
      return at;
    }
  }
}

bool ParsesJson(const Token& word) { return word.IsOneOf({"PARSE_JSON", "TRY_PARSE_JSON"}); }

FoundPaths FindJsonPaths(Tokens tokens, const Brackets& brackets, const PathRules& rules) {
  const bool may_have_any = std::ranges::any_of(tokens, [](const Token& token) {
    return token.kind == Token::Kind::kWord ? token.Is("FLATTEN") || ParsesJson(token) : token.text == ":";
  });
  return may_have_any ? PathFinder(tokens, brackets, rules).Run() : FoundPaths();
}

}  // namespace lakewake::sql
