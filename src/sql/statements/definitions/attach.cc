// ATTACH [IF NOT EXISTS] 'uri' | 'ARN' | 'Glue id' | 'configured name' [AS name] [(option value, ...)], and
// DETACH [IF EXISTS] name.

#include "lakewake/sql/statements/definitions/attach.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "lakewake/base/text.h"
#include "lakewake/catalog/foreign/configuration.h"
#include "lakewake/sql/statements/parsers.h"
#include "lakewake/sql/syntax/sql_error.h"
#include "lakewake/storage/paths.h"

namespace lakewake::sql {
namespace {

constexpr std::array kOptions = {
    "type",           "warehouse",         "prefix",         "token",        "credential", "client-id",
    "client-secret",  "oauth2-server-uri", "scope",          "audience",     "resource",   "sigv4",
    "signing-region", "signing-name",      "rest-page-size", "catalog-name", "user",       "password"};

constexpr std::array kOptionGroups = {"s3-", "gcs-", "adls-", "glue-", "s3tables-"};

// A word such as S3_ENDPOINT, or in quotes any of PyIceberg's names, such as 's3.endpoint'.
std::string ExpectAttachOption(TokenCursor& cursor) {
  const Token& token = cursor.Peek();
  if (!token.is_name() && token.kind != Token::Kind::kString) cursor.Fail("an option");
  std::string name = cursor.Next().Unquoted();
  if (name.find('.') != std::string::npos) return name;
  name = Lowercase(name);
  std::ranges::replace(name, '_', '-');
  if (std::ranges::any_of(kOptionGroups, [&name](const char* group) { return name.starts_with(group); })) {
    name[name.find('-')] = '.';
    return name;
  }
  if (std::ranges::count(kOptions, name) == 0)
    cursor.script().Fail(
        token,
        "ATTACH has no such option. Choose from TYPE, WAREHOUSE, TOKEN, CREDENTIAL and the others in the manual.");
  return name;
}

// The warehouse may be opened from another folder next time.
std::string WithAbsolutePath(const std::string& uri) {
  for (const std::string prefix : {"sqlite:///", "jdbc:sqlite:"}) {
    if (uri.starts_with(prefix)) return prefix + NormalizeLocation(uri.substr(prefix.size()));
  }
  return uri;
}

// An account's number, which the name of a nested catalog may follow, as in 123456789012:s3tablescatalog/sales.
bool IsGlueCatalogId(const std::string& source) {
  constexpr size_t kAccountDigits = 12;
  const std::string account = source.substr(0, source.find(':'));
  return account.size() == kAccountDigits && account.find_first_not_of("0123456789") == std::string::npos;
}

bool IsArn(const std::string& source) { return Trim(source).starts_with("arn:"); }

// Adds the settings that ATTACH's first argument stands for.
void AddAttachSource(const std::string& source, Settings& given) {
  const std::string type = Setting(given, {"type"});
  // Without an id, Glue takes the caller's own account.
  if (type == "glue" && (source.empty() || source == ":")) return;
  const auto set_once = [&given](const char* name, const std::string& value) {
    if (!given.emplace(name, value).second)
      throw StatementError(fmt::format("What is attached already gives the option '{}'. Leave the option out.", name));
  };
  if (type == "s3_tables" || (IsArn(source) && (type.empty() || type == "rest"))) {
    given["type"] = "s3_tables";
    set_once("warehouse", source);
  } else if (type == "glue" && IsGlueCatalogId(source)) {
    set_once("glue.id", source);
  } else if (source.find(':') == std::string::npos &&
             (type != "glue" || source.find_first_not_of("0123456789- ") != std::string::npos)) {
    given["configuration"] = source;
  } else if (type == "glue") {
    throw StatementError(
        "A Glue catalog is attached by its id, such as '123456789012', or by '' for your own account.");
  } else {
    given["uri"] = WithAbsolutePath(source);
    given.emplace("type", CatalogTypeOf(source));
  }
}

// DuckDB has an ATTACH too, for its own files. `cursor` stands at what is attached.
bool AttachesIcebergCatalog(TokenCursor cursor) {
  const Token& source = cursor.Next();
  while (!cursor.done() && !cursor.Accept("( TYPE") && !cursor.Accept(", TYPE")) cursor.Next();
  cursor.Accept("=");
  if (!cursor.done()) {
    const std::string type = Lowercase(cursor.Peek().Unquoted());
    if (type.starts_with("iceberg") || type == "glue" || type == "unity" || type == "s3_tables") return true;
    // What DuckDB cannot attach shows that the type is misspelt.
    const std::string text = source.Unquoted();
    return type != "duckdb" && (text.empty() || IsArn(text) || IsGlueCatalogId(text) || CatalogTypeOf(text) == "rest");
  }
  return source.kind == Token::Kind::kParameter || !CatalogTypeOf(source.Unquoted()).empty() ||
         IsArn(source.Unquoted()) || source.Unquoted().find_first_of(":./") == std::string::npos;
}

class AttachCatalog final : public DefinitionStatement {
 public:
  AttachCatalog(TokenCursor& cursor, bool may_exist)
      : may_exist_(may_exist), source_(cursor.ExpectText("a catalog's URI")), after_source_(cursor.Peek()) {
    if (cursor.Accept("AS")) name_ = cursor.ExpectName();
    if (cursor.Accept("(")) {
      do {
        const std::string option = ExpectAttachOption(cursor);
        cursor.Accept("=");
        const bool is_bare = cursor.Peek().is_name() || cursor.Peek().kind == Token::Kind::kNumber;
        options_[option] = is_bare ? TextValue{cursor.Next().Unquoted()} : cursor.ExpectText("a value");
      } while (cursor.Accept(","));
      cursor.Expect(")");
    }
    cursor.ExpectEnd();
  }

  BoundStatement Bind(const Binder& binder) const override {
    binder.access().RequireAdministrator("ATTACH and DETACH");
    const std::string source = binder.Text(source_);
    Settings given = BindOptions(binder);
    AddAttachSource(source, given);
    if (!given.contains("configuration") && !name_)
      binder.script().Fail(after_source_, "Syntax error: expected AS and a name.");
    const Name name = name_.value_or(Name{{{source}}});
    const std::optional<Namespace> existing = binder.resolver().FindDatabase(name);
    const std::string database = existing ? existing->database : name.parts[0].Stored();
    if (name.parts.size() > 1 || database.find('.') != std::string::npos)
      throw StatementError(
          fmt::format("The name of an attached catalog has one part and no dot, unlike {}.", name.Text()));
    return Doing([this, database, given](const Executor& executor) { Attach(executor, database, given); });
  }

 private:
  Settings BindOptions(const Binder& binder) const {
    Settings settings;
    for (const auto& [option, value] : options_) settings[option] = binder.Text(value);
    if (!settings.contains("type")) return settings;
    const std::string type = Lowercase(settings.extract("type").mapped());
    if (type == "iceberg_rest" || type == "iceberg_sql") settings["type"] = type.substr(type.find('_') + 1);
    if (type == "glue" || type == "unity" || type == "s3_tables") settings["type"] = type;
    if (!settings.contains("type") && type != "iceberg")
      throw StatementError("A catalog's TYPE is iceberg_rest, iceberg_sql, glue, s3_tables or unity.");
    return settings;
  }

  void Attach(const Executor& executor, const std::string& database, Settings given) const {
    Catalog& catalog = executor.catalog();
    const Settings stored = catalog.connections().Offer(database, std::move(given));
    catalog.Transact([&] {
      const CatalogStatePtr state = catalog.State();
      if (!state->namespaces.contains({database, ""})) {
        catalog.SetAttachment(database, stored);
      } else if (!state->IsAttached(database)) {
        throw StatementError(fmt::format("The database {} exists already. Choose another name.", database));
      } else if (RenewsAttachment(*state->attached->Find(database), stored)) {
        if (*state->attached->Find(database) != stored) catalog.SetAttachment(database, stored);
      } else if (!may_exist_) {
        throw StatementError(
            fmt::format("{0} is attached already, with other options or credentials. DETACH {0} first.", database));
      }
    });
  }

  bool may_exist_;
  TextValue source_;
  Token after_source_;
  std::optional<Name> name_;
  std::map<std::string, TextValue> options_;
};

class DetachCatalog final : public DefinitionStatement {
 public:
  explicit DetachCatalog(TokenCursor& cursor) {
    cursor.Expect("DETACH");
    cursor.Accept("DATABASE");
    may_be_absent_ = cursor.Accept("IF EXISTS");
    name_ = cursor.ExpectName();
    cursor.ExpectEnd();
  }

  BoundStatement Bind(const Binder& binder) const override {
    binder.access().RequireAdministrator("ATTACH and DETACH");
    const std::optional<Namespace> database = binder.resolver().FindDatabase(name_);
    if (database && binder.resolver().state()->IsAttached(database->database))
      return Doing([database](const Executor& executor) { Detach(executor, *database); });
    if (may_be_absent_ && !database) return {};
    throw StatementError(fmt::format("There is no attached catalog {}. SHOW DATABASES lists them.", name_.Text()));
  }

 private:
  static void Detach(const Executor& executor, const Namespace& database) {
    Catalog& catalog = executor.catalog();
    catalog.Transact([&] {
      const CatalogStatePtr state = catalog.State();
      for (const Grant& grant : state->access->grants) {
        const CatalogEntry* entry = state->FindById(grant.object);
        if (entry != nullptr ? entry->parent.database == database.database
                             : grant.object.starts_with(SchemaObject(database.database + '.')))
          catalog.RemoveGrant(grant);
      }
      catalog.SetAttachment(database.database, std::nullopt);
    });
  }

  bool may_be_absent_ = false;
  Name name_;
};

}  // namespace

StatementPtr ParseAttach(TokenCursor& cursor) {
  cursor.Expect("ATTACH");
  cursor.Accept("DATABASE");
  const bool may_exist = cursor.Accept("IF NOT EXISTS");
  return AttachesIcebergCatalog(cursor) ? std::make_unique<AttachCatalog>(cursor, may_exist) : nullptr;
}

StatementPtr ParseDetach(TokenCursor& cursor) { return std::make_unique<DetachCatalog>(cursor); }

ForeignCatalog& ForeignCatalogOf(const Executor& executor, const Namespace& place) {
  executor.context().transaction().warehouse().RequireMayChangeCatalog(place.database);
  return executor.LatestNames().state()->attached->CatalogOf(place.database);
}

}  // namespace lakewake::sql
