#include "lakewake/pipelines/apply/target_record.h"

#include <algorithm>
#include <cstring>

#include "lakewake/base/crypto.h"
#include "lakewake/files/json.h"

namespace lakewake::pipelines {
namespace {

constexpr size_t kMostRecorded = 8;

Json RulesJson(const ApplyRules& rules) {
  Json sequence = Json::array();
  for (const SequenceName& column : rules.sequence)
    sequence.push_back({{"name", column.name}, {"stored_as", column.stored_as}});
  Json capture;
  if (rules.capture) capture = {{"table", rules.capture->table}, {"first_snapshot", rules.capture->first_snapshot}};
  return {{"number", rules.number},
          {"keeps_history", rules.keeps_history},
          {"keys", rules.keys},
          {"sequence", sequence},
          {"has_sequence_values", rules.has_sequence_values},
          {"has_undated_rows", rules.has_undated_rows},
          {"tracks", rules.tracks},
          {"capture", capture}};
}

ApplyRules RulesFrom(const Json& json) {
  ApplyRules rules{.number = Member(json, "number"),
                   .keeps_history = Member(json, "keeps_history"),
                   .keys = Member(json, "keys"),
                   .has_sequence_values = Member(json, "has_sequence_values"),
                   .has_undated_rows = Member(json, "has_undated_rows"),
                   .tracks = Member(json, "tracks")};
  for (const Json& column : Member(json, "sequence"))
    rules.sequence.push_back({Member(column, "name"), Member(column, "stored_as")});
  if (const Json* capture = FindMember(json, "capture"))
    rules.capture = Capture{Member(*capture, "table"), Member(*capture, "first_snapshot")};
  return rules;
}

}  // namespace

TargetRecord TargetRecord::Decode(const std::string& text) {
  if (text.empty()) return {};
  const Json json = ParseJson(text);
  TargetRecord record{.source_types = TextMembers(Member(json, "source_types")),
                      .event_names = TextMembers(MemberOrEmpty(json, "event_names"))};
  for (const Json& name : MemberOrEmpty(json, "became_text")) record.became_text.insert(name.get<std::string>());
  for (const Json& one : Member(json, "rules")) record.rules.push_back(RulesFrom(one));
  for (const Json& source : Member(json, "sources")) {
    SeenTable& seen = record.sources.emplace_back(SeenTable{Member(source, "uuid")});
    for (const auto& [path, field] : Member(source, "fields").items())
      seen.fields[path] = {Member(field, "name"), Member(field, "stored_as")};
  }
  return record;
}

std::string TargetRecord::Encode() const {
  Json json = {{"rules", Json::array()},
               {"sources", Json::array()},
               {"source_types", source_types},
               {"event_names", event_names},
               {"became_text", became_text}};
  for (const ApplyRules& one : rules) json["rules"].push_back(RulesJson(one));
  for (const SeenTable& seen : sources) {
    Json fields = Json::object();
    for (const auto& [path, field] : seen.fields) fields[path] = {{"name", field.name}, {"stored_as", field.stored_as}};
    json["sources"].push_back({{"uuid", seen.uuid}, {"fields", fields}});
  }
  return DumpJson(json);
}

const ApplyRules* TargetRecord::FindRules(int64_t number) const {
  const auto found = std::ranges::find(rules, number, &ApplyRules::number);
  return found == rules.end() ? nullptr : &*found;
}

const SeenTable* TargetRecord::FindSource(const std::string& uuid) const {
  const auto found = std::ranges::find(sources, uuid, &SeenTable::uuid);
  return found == sources.end() ? nullptr : &*found;
}

void TargetRecord::PutRules(const ApplyRules& added, int64_t in_force) {
  if (const auto known = std::ranges::find(rules, added.number, &ApplyRules::number); known != rules.end()) {
    *known = added;
    return;
  }
  rules.push_back(added);
  if (rules.size() > kMostRecorded) rules.erase(rules.begin() + (rules.front().number == in_force ? 1 : 0));
}

void TargetRecord::PutSource(const SeenTable& seen) {
  if (const auto known = std::ranges::find(sources, seen.uuid, &SeenTable::uuid); known != sources.end()) {
    *known = seen;
    return;
  }
  sources.push_back(seen);
  if (sources.size() > kMostRecorded) sources.erase(sources.begin());
}

int64_t NumberOf(ApplyRules rules) {
  rules.number = 0;
  uint64_t bits = 0;
  std::memcpy(&bits, Sha256(DumpJson(RulesJson(rules))).data(), sizeof(bits));
  return static_cast<int64_t>(bits >> 1 | 1);
}

}  // namespace lakewake::pipelines
