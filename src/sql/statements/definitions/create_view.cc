#include <fmt/format.h>

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lakewake/base/random.h"
#include "lakewake/base/text.h"
#include "lakewake/sql/statements/definitions/creation.h"
#include "lakewake/sql/statements/parsers.h"
#include "lakewake/sql/syntax/composer.h"
#include "lakewake/sql/syntax/sql_error.h"

namespace lakewake::sql {
namespace {

// CREATE [OR REPLACE] [SECURE] [RECURSIVE] VIEW [IF NOT EXISTS] v [(columns)] [COPY GRANTS] [COMMENT = '...'] AS query
class CreateView final : public DefinitionStatement {
 public:
  explicit CreateView(TokenCursor& cursor) {
    const IfExists if_exists = ExpectCreate(cursor);
    view_.is_secure = cursor.Accept("SECURE");
    const bool is_recursive = cursor.Accept("RECURSIVE");
    cursor.Expect("VIEW");
    creation_ = ExpectCreatedName(cursor, if_exists);
    if (cursor.Sees("(") || is_recursive) view_.column_names = cursor.ExpectColumns();
    while (!cursor.Accept("AS")) ExpectOption(cursor);
    query_ = cursor.ExpectRest("a query");
    view_.query = cursor.StoredText(query_, "view");
    if (!is_recursive) return;
    // It is kept as the plain view that it stands for.
    const std::string name = QuoteName(creation_.name.parts.back().text);
    std::vector<std::string> columns;
    for (const std::string& column : view_.column_names) columns.push_back(QuoteName(column));
    before_ = fmt::format("WITH RECURSIVE {}({}) AS (", name, Join(columns, ", "));
    after_ = ") SELECT * FROM " + name;
    view_.query = before_ + view_.query + after_;
  }

  BoundStatement Bind(const Binder& binder) const override {
    RequireRightToCreate(binder, creation_);
    if (!MayCreate(binder.resolver(), creation_.name, CatalogEntry::Kind::kView, creation_.if_exists)) return {};
    Composer query(query_.front());
    const int64_t columns = std::ssize(binder.ColumnsOfView((query << before_ << query_ << after_).Finish()));
    if (std::ssize(view_.column_names) > columns) {
      throw StatementError(fmt::format("View {} names {}, and its query has {}.", creation_.name.Text(),
                                       Count(std::ssize(view_.column_names), "column"), columns));
    }
    ViewEntry view = view_;
    view.default_schema = binder.resolver().current();
    view.comment = binder.Text(comment_);
    view.created = Now();
    return Doing([this, view](const Executor& executor) {
      Store(executor, creation_, {.id = RandomUuid(), .definition = view});
    });
  }

 private:
  void ExpectOption(TokenCursor& cursor) {
    if (auto comment = AcceptComment(cursor)) {
      comment_ = *std::move(comment);
    } else if (cursor.Accept("COPY GRANTS")) {
      creation_.copies_grants = true;
    } else if (cursor.Accept("CHANGE_TRACKING")) {
      cursor.ExpectFlag();  // Changes are worked out from the tables' files, so there is nothing to turn on.
    } else {
      cursor.Fail("AS");
    }
  }

  Creation creation_;
  ViewEntry view_;
  TextValue comment_;
  Tokens query_;
  std::string before_;  // What stands around the query of a recursive view.
  std::string after_;
};

}  // namespace

StatementPtr ParseCreateView(TokenCursor& cursor) { return std::make_unique<CreateView>(cursor); }

}  // namespace lakewake::sql
