// A transaction holds the records and, last, an entry in the progress topic. To open, the sink
//
//   1. reads the entries that are settled, so as to leave another source's topic alone,
//   2. fences every earlier producer of its topic, which also settles that one's last transaction,
//   3. asks where the progress topic ends, open transactions included,
//   4. reads any further entries up to there, for which it may have to wait for other sinks, and
//   5. checks that its topic is as the last entry left it.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lakewake/base/error.h"
#include "lakewake/base/text.h"
#include "lakewake/sinks/kafka/committed_reader.h"
#include "lakewake/sinks/kafka/producer.h"
#include "lakewake/sinks/kafka/progress.h"
#include "lakewake/sinks/kafka/record_encoder.h"
#include "lakewake/sinks/kafka/record_key.h"
#include "lakewake/sinks/kafka/settings.h"
#include "lakewake/sinks/kafka/topic_check.h"
#include "lakewake/sinks/kafka/topics.h"
#include "lakewake/sinks/sink_kinds.h"

namespace lakewake::sinks {
namespace kafka {
namespace {

int64_t MessageLimit(const Settings& topic_configuration) {
  constexpr int64_t kKafkasDefault = 1'048'588;
  return ParseInteger(Setting(topic_configuration, {"max.message.bytes"})).value_or(kKafkasDefault);
}

class KafkaSink final : public Sink {
 public:
  KafkaSink(KafkaSettings settings, SinkWarning warn) : settings_(std::move(settings)), warn_(std::move(warn)) {}

  Traits traits() const override {
    return {.takes_each_commit = true, .needs_remaining_rows = !settings_.has_unique_key};
  }

  std::optional<std::string> Open(const Admission& admit) override {
    CommittedReader reader(settings_);
    const Settings progress_configuration = PrepareProgressTopic(reader.client());
    const std::optional<int> partitions = PartitionCount(reader.client(), settings_.topic);
    const Settings configuration = partitions ? TopicConfiguration(reader.client(), settings_.topic) : Settings();
    const int64_t settled = EndOffsets(reader.client(), settings_.progress_topic, 1).front();
    progress_ = ReadProgress(reader, settled);
    if (progress_.position && partitions) admit(*progress_.position);
    // A new topic will have the brokers' limit, as the progress topic has.
    producer_.emplace(settings_, MessageLimit(partitions ? configuration : progress_configuration));
    if (const int64_t end = EndOffsets(producer_->client(), settings_.progress_topic, 1).front(); end != settled)
      progress_ = ReadProgress(reader, end);
    const std::vector<int64_t> ends =
        EndOffsets(producer_->client(), settings_.topic, partitions ? *partitions : MakeTopic(reader.client()));
    if (!progress_.position) progress_.partitions.resize(ends.size());
    if (const TopicState state = CheckTopic(reader, ends, progress_.partitions); state != TopicState::kAsLeft)
      TakeOver(state, ends);
    if (progress_.position) RequireSameFormat();
    if (ends.size() > progress_.partitions.size()) {
      Warn(fmt::format("The topic '{}' has gained partitions. The sink keeps to the first {}, so that no key moves.",
                       settings_.topic, progress_.partitions.size()));
    }
    if (partitions && !progress_.position) WarnIfRowsExpire(configuration);
    producer_->StartAt(progress_.partitions, ends);
    return progress_.position;
  }

  void Foresee(const SinkLayout& later) override {
    ExplainingKeys([&] { KeyFields(later, KeyAdoptedByName(later)); });
  }

  void Begin(const SinkLayout& layout, SinkWrite write) override {
    if (write == SinkWrite::kAllRows || (write == SinkWrite::kFirstPiece && progress_.position)) {
      throw HistoryError(fmt::format("The topic '{}' cannot take back the records that it has. {}", settings_.topic,
                                     HowToStartAgain()));
    }
    if (std::exchange(has_begun_, true)) RequireRecordsKept();
    if (write == SinkWrite::kFirstPiece) {
      progress_.format = settings_.format.Name();
      progress_.table = layout.source_name;
      progress_.key = KeyOf(layout);
    }
    is_copying_ = write != SinkWrite::kChanges;
    ExplainingKeys([&] {
      if (!is_copying_) progress_.key = KeyAdoptedByName(layout);
      encoder_.emplace(settings_, layout, progress_, is_copying_, seen_keys_, producer_.value());
    });
  }

  void Write(const BatchPtr& rows) override {
    ExplainingKeys([&] { encoder_.value().Send(*rows); });
  }

  void Commit(const std::string& position, bool ends_copy) override {
    progress_.position = position;
    progress_.commits = encoder_.value().commits();
    progress_.partitions = producer_->Flush();
    producer_->Commit(progress_);
    encoder_.reset();
    if (ends_copy || !is_copying_) seen_keys_.Clear();
  }

  std::string HowToStartAgain() const override {
    return fmt::format(
        "To start again, use a new topic, or delete the topic '{}' and run the sink with --take-over. Consumers must "
        "then start afresh too.",
        settings_.topic);
  }

 private:
  void Warn(const std::string& message) const {
    if (warn_) warn_(message);
  }

  int MakeTopic(Client& client) const {
    if (progress_.position && !settings_.takes_over) Refuse(TopicState::kLostRecords);
    const Settings compacted = {{"cleanup.policy", "compact"}};
    return CreateTopic(client, settings_.topic, std::nullopt, settings_.format.has_envelope ? Settings() : compacted);
  }

  std::string Describe(TopicState state) const {
    return fmt::format("The topic '{}' {}.", settings_.topic,
                       state == TopicState::kLostRecords
                           ? "has been deleted since the sink wrote to it, or has lost records"
                           : "holds records that this sink did not write");
  }

  [[noreturn]] void Refuse(TopicState state) const {
    throw Error(Describe(state) + " Use another topic, or run the sink with --take-over to send all rows to this one.");
  }

  // The old position is withdrawn first, so that it can never be taken for the new copy's.
  void TakeOver(TopicState state, const std::vector<int64_t>& ends) {
    // The records may be those of a rival that has started meanwhile. If so, this commit fails and says so.
    if (progress_.position) producer_->Commit(progress_);
    if (!settings_.takes_over) Refuse(state);
    Warn(Describe(state) + " The sink takes it over, and sends all rows. Any older records stay.");
    const bool had_position = progress_.position.has_value();
    progress_ = {.commits = progress_.commits};
    if (had_position) producer_->Commit(progress_);
    for (const int64_t end : ends) progress_.partitions.push_back({.end = end});
  }

  void RequireSameFormat() const {
    if (progress_.format == settings_.format.Name()) return;
    throw Error(fmt::format("The topic '{}' has the format {}, and cannot go on as {}. {}", settings_.topic,
                            progress_.format, settings_.format.Name(), HowToStartAgain()));
  }

  // An overwrite of the schema may make new columns with the key's names. The Syncer lets them pass only once it has
  // deleted every row.
  std::vector<KeyPart> KeyAdoptedByName(const SinkLayout& layout) const {
    const std::vector<KeyPart> offered = KeyOf(layout);
    std::vector<KeyPart> key = progress_.key;
    if (!std::ranges::equal(offered, key, {}, &KeyPart::name, &KeyPart::name)) return key;
    for (size_t i = 0; i < key.size(); ++i) key[i].stable_name = offered[i].stable_name;
    return key;
  }

  void WarnIfRowsExpire(const Settings& configuration) const {
    const bool keeps_all =
        Setting(configuration, {"cleanup.policy"}) == "compact" ||
        (Setting(configuration, {"retention.ms"}) == "-1" && Setting(configuration, {"retention.bytes"}) == "-1");
    if (settings_.format.has_envelope || keeps_all) return;
    Warn(
        fmt::format("The topic '{}' deletes old records, so a late consumer will miss rows. Set its cleanup.policy to "
                    "'compact' to keep the newest record of each key.",
                    settings_.topic));
  }

  // Records sent to a topic that was made again would only hide that it was.
  void RequireRecordsKept() {
    Client& client = producer_->client();
    const size_t needed = progress_.partitions.size();
    if (std::cmp_greater_equal(PartitionCount(client, settings_.topic).value_or(0), needed) &&
        ReachesMarks(EndOffsets(client, settings_.topic, needed), progress_.partitions))
      return;
    if (!settings_.takes_over) Refuse(TopicState::kLostRecords);
    throw ServiceError(Describe(TopicState::kLostRecords));
  }

  // Once the copy has begun, a later commit that mends the source does not help, since this one still has to be sent.
  template <typename Work>
  void ExplainingKeys(const Work& work) {
    try {
      work();
    } catch (const UnusableKeyError& error) {
      throw DataError(fmt::format("{} {}", error.what(),
                                  progress_.position ? HowToStartAgain() : "Mend the source, or choose another key."));
    }
  }

  KafkaSettings settings_;
  SinkWarning warn_;
  Progress progress_;
  bool has_begun_ = false;
  bool is_copying_ = false;
  SeenKeys seen_keys_;
  std::optional<Producer> producer_;
  std::optional<RecordEncoder> encoder_;
};

SinkPtr MakeKafkaSink(const SinkTarget& target, const SinkWarning& warn) {
  return std::make_unique<KafkaSink>(ReadSettings(target), warn);
}

}  // namespace
}  // namespace kafka

const SinkKind& KafkaKind() {
  static constexpr std::array<std::string_view, 1> kSchemes = {"kafka"};
  static constexpr SinkKind kKind{kSchemes, kafka::MakeKafkaSink, kafka::NamesSecret, kafka::AddressWithoutSecret};
  return kKind;
}

}  // namespace lakewake::sinks
