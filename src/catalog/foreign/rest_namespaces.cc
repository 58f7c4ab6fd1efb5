#include "lakewake/catalog/foreign/rest_namespaces.h"

#include <fmt/format.h>

#include <algorithm>

#include "lakewake/base/best_effort.h"
#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/catalog/foreign/s3_tables.h"
#include "lakewake/storage/paths.h"

namespace lakewake {
namespace {

constexpr int kListingForbidden = 403;
constexpr int kListingNotFound = 404;
constexpr size_t kMostSchemas = 100'000;
constexpr const char* kFirstNamespace = "namespaces?pageToken=&pageSize=1";

}  // namespace

void RestNamespaces::RequireServed() {
  if (client_.Send("GET", kFirstNamespace).status == kListingNotFound) ThrowNotServed();
}

std::vector<std::string> RestNamespaces::Schemas() {
  std::set<std::string> names;
  for (const Levels& levels : Explore([](const std::string&) { return true; }, true)) names.insert(Join(levels, "."));
  return {names.begin(), names.end()};
}

std::vector<std::string> RestNamespaces::Tables(const std::string& schema) {
  const std::string route = Route(schema);
  std::vector<std::string> names;
  const auto means_empty = [&](const HttpResponse& page) {
    if (page.status == kListingNotFound) return client_.Send("GET", route).status == kListingNotFound;
    // One forbidden namespace must not end a listing of the whole catalog, but a caller who is refused everywhere must.
    if (page.status != kListingForbidden || !client_.Send("GET", kFirstNamespace).succeeded()) return false;
    BestEffort(fmt::format("listing the tables of {}.{}", catalog_, schema), [&] { client_.Read(page); });
    return true;
  };
  ForEachListed(route + "/tables", "", "identifiers", means_empty,
                [&names](const Json& table) { names.push_back(Member(table, "name")); });
  std::ranges::sort(names);
  return names;
}

RestNamespaces::Levels RestNamespaces::LevelsOf(const std::string& schema) {
  if (schema.find('.') == std::string::npos) return {schema};
  if (known_.contains(schema)) return known_[schema];
  const auto leads_there = [&schema](const std::string& name) { return (schema + '.').starts_with(name + '.'); };
  Levels nearest;
  std::string reached;
  for (const Levels& levels : Explore(leads_there, false)) {
    const std::string name = Join(levels, ".");
    if (name == schema && reached == schema)
      throw UnsupportedError(
          fmt::format("The catalog '{}' has two namespaces that are written {}: {} and {}. Rename one.", catalog_,
                      schema, DumpJson(Json(nearest)), DumpJson(Json(levels))));
    if (name.size() <= reached.size()) continue;
    nearest = levels;
    reached = name;
  }
  if (reached == schema) return known_[schema] = nearest;
  for (const std::string& level : Split(schema.substr(reached.empty() ? 0 : reached.size() + 1), '.'))
    nearest.push_back(level);
  // A catalog may hold a namespace that it does not list.
  if (client_.Send("GET", "namespaces/" + Encoded(nearest)).succeeded()) known_[schema] = nearest;
  return nearest;
}

std::set<RestNamespaces::Levels> RestNamespaces::Explore(const std::function<bool(const std::string&)>& is_wanted,
                                                         bool needs_top) {
  std::vector<Levels> found(1);
  std::set<Levels> seen;
  for (size_t parent = 0; parent < found.size(); ++parent) {
    if (parent > 0 && IsS3Tables(client_.settings())) break;
    if (found.size() > kMostSchemas)
      throw UnsupportedError(fmt::format("The catalog '{}' has more than {} namespaces, which is too many to list.",
                                         catalog_, kMostSchemas));
    const auto means_empty = [&](const HttpResponse& page) {
      const int status = page.status;
      if (status == kListingNotFound && parent == 0) ThrowNotServed();
      return status == kListingNotFound || (status == kListingForbidden && (parent > 0 || !needs_top));
    };
    const std::string query = parent == 0 ? "" : "&parent=" + Encoded(found[parent]);
    ForEachListed("namespaces", query, "namespaces", means_empty, [&](const Json& listed) {
      const auto levels = listed.get<Levels>();
      // A catalog without nesting may ignore the parent, and list the same names again.
      if (is_wanted(Join(levels, ".")) && seen.insert(levels).second) found.push_back(levels);
    });
  }
  return seen;
}

void RestNamespaces::ForEachListed(const std::string& route, const std::string& query, const char* list,
                                   const std::function<bool(const HttpResponse&)>& means_empty,
                                   const std::function<void(const Json&)>& visit) {
  const std::string size = Setting(client_.settings(), {"rest-page-size"});
  std::set<std::string> asked;
  for (std::string token; asked.insert(token).second;) {
    const HttpResponse page =
        client_.Send("GET", fmt::format("{}?pageToken={}{}{}", route, PercentEncode(token),
                                        size.empty() ? "" : "&pageSize=" + PercentEncode(size), query));
    if (token.empty() && means_empty(page)) return;
    client_.Read(page, [&](const Json& listing) {
      std::ranges::for_each(MemberOrEmpty(listing, list), visit);
      token = TextMember(listing, "next-page-token");
    });
    if (token.empty()) return;
  }
  throw ServiceError(fmt::format(
      "The catalog '{}' repeats a page of a listing, so the list is incomplete. Try a larger REST_PAGE_SIZE.",
      catalog_));
}

std::string RestNamespaces::Encoded(const Levels& levels) const {
  const std::string separator = PercentDecode(Setting(client_.settings(), {"namespace-separator"}));
  return PercentEncode(Join(levels, separator.empty() ? "\x1f" : separator));
}

void RestNamespaces::ThrowNotServed() const {
  throw ServiceError(fmt::format("The catalog '{}' serves nothing under the prefix '{}'. Check PREFIX and WAREHOUSE.",
                                 catalog_, Setting(client_.settings(), {"prefix"})));
}

}  // namespace lakewake
