#include "lakewake/pipelines/apply/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "lakewake/base/text.h"
#include "lakewake/sql/syntax/composer.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/streams/status.h"

namespace lakewake::pipelines {

Source::Source(const sql::Binder& binder, const ApplyRequest& request) : context_(binder.context()), request_(request) {
  FindEntry();
  is_query_ = !entry_;
  sql::Composer everything(request.source.front());
  names_ = binder.NamesOf((everything << "FROM" << request.source).Finish());
  const std::vector<StreamMove>& streams = context_.streams();
  for (const StreamMove& stream : streams) {
    if (!request.is_snapshot || stream.from.has_initial_rows) continue;
    throw sql::StatementError(fmt::format(
        "Stream {} holds changes, and is no snapshot. It is one only while it shows its initial rows.", stream.name));
  }
  const bool is_stream = entry_ && entry_->is_stream();
  // A query that passes on one stream's actions stands for that stream, unless the statement orders its rows itself.
  const bool passes_stream_on =
      !is_stream && streams.size() == 1 && Gives("METADATA$ACTION") && request.sequence.empty();
  if (passes_stream_on) entry_ = *context_.resolver().state()->FindById(streams[0].id);
  is_ordered_ =
      (is_stream || passes_stream_on) && !request.is_snapshot && entry_.value().stream().mode == Stream::Mode::kDefault;
  RequireSuitableOrder();
}

// The source is an entry if it is one name, with or without an alias.
void Source::FindEntry() {
  const sql::Tokens source = request_.source;
  size_t end = 1;
  while (end + 1 < source.size() && source[end].Is(".")) end += 2;
  std::string name;
  for (const sql::Token& token : source.first(end)) name += token.text;
  if (std::ranges::all_of(source.subspan(end), &sql::Token::is_name) &&
      source.size() - end <= (end < source.size() && source[end].Is("AS") ? 2 : 1)) {
    entry_ = context_.FindEntry(name);
  }
}

void Source::RequireSuitableOrder() const {
  if (!request_.sequence.empty() && is_ordered_)
    throw sql::StatementError("A standard stream brings its own order. Leave out SEQUENCE BY.");
  if (!request_.sequence.empty() && request_.is_snapshot) {
    throw sql::StatementError(
        "A snapshot is the truth at one time, and has no order. Leave out SEQUENCE BY. AS OF gives it a date.");
  }
  if (request_.sequence.empty() && request_.keeps_history && !is_ordered_ && !request_.is_snapshot) {
    throw sql::StatementError(
        "SCD TYPE 2 needs SEQUENCE BY to order these rows. Only a standard stream and a SNAPSHOT bring their own "
        "times.");
  }
}

bool Source::Gives(std::string_view column) const {
  return std::ranges::any_of(names_, [column](const std::string& name) { return EqualsIgnoringCase(name, column); });
}

std::optional<CatalogEntry> Source::Origin() const {
  if (request_.decoded) return std::nullopt;
  const CatalogStatePtr state = context_.resolver().state();
  const CatalogEntry* origin = entry_ ? &*entry_ : nullptr;
  if (origin == nullptr && context_.streams().size() == 1) origin = state->FindById(context_.streams()[0].id);
  if (origin != nullptr && origin->is_stream()) origin = state->FindById(origin->stream().source_id());
  return origin != nullptr ? std::optional(*origin) : std::nullopt;
}

TablePtr Source::OriginTable() const {
  const std::optional<CatalogEntry> origin = Origin();
  return origin && origin->is_table() ? context_.transaction().Open(*origin) : nullptr;
}

std::optional<StreamMove> Source::MoveOfStream() const {
  if (is_query_) return std::nullopt;
  const auto move = std::ranges::find(context_.streams(), entry_.value().id, &StreamMove::id);
  return move != context_.streams().end() ? std::optional(*move) : std::nullopt;
}

Timestamp Source::CommitTime() const {
  Transaction& transaction = context_.transaction();
  std::optional<Timestamp> latest;
  const auto include = [&latest](const Table& table, Bound version) {
    if (version) latest = std::max(latest.value_or(Timestamp::min()), table.Get(*version).timestamp);
  };
  if (entry_ && entry_->is_stream()) {
    const std::vector<StreamSource> sources = RequireFresh(transaction, *entry_);
    const StreamMove move = NextMove(transaction, *entry_, sources);
    for (size_t i = 0; i < sources.size(); ++i) include(*sources[i].table, move.to[i]);
  } else if (entry_ && entry_->is_table() && transaction.FindDraft(entry_->id) == nullptr) {
    include(*transaction.Open(*entry_), transaction.Open(*entry_)->Newest());
  }
  return latest.value_or(Now());
}

std::string Source::Identity(const sql::Executor& executor) const {
  std::string identity = entry_.value().id;
  if (std::ranges::none_of(request_.source, [](const sql::Token& token) { return token.Is("("); })) return identity;
  for (const sql::Token& token : request_.source)
    identity +=
        ' ' + (token.kind == sql::Token::Kind::kParameter ? executor.Evaluate({&token, 1}) : std::string(token.text));
  return identity;
}

bool Source::SkipsEarlierRows() const {
  Transaction& transaction = context_.transaction();
  if (!entry_ || !entry_->is_stream() || transaction.OpenStream(*entry_).position.has_initial_rows) return false;
  return std::ranges::any_of(RequireFresh(transaction, *entry_), [](const StreamSource& source) {
    return !source.table->CompareFiles({}, source.offset).after.empty();
  });
}

}  // namespace lakewake::pipelines
