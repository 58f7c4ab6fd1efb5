// What a user may say about a Kafka target: its address, the sink's own options, and some of librdkafka's settings.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakewake/base/settings.h"
#include "lakewake/sinks/sink.h"

namespace lakewake::sinks::kafka {

struct RecordFormat {
  bool has_envelope = true;  // The format `debezium`. Otherwise it is `upsert`.
  bool has_schemas = false;
  bool has_tombstones = true;
  bool allows_nonfinite = true;  // Whether NaN and the infinities may be sent, as strings.

  // The part that cannot change once a topic has records, in words.
  std::string Name() const;
};

struct KafkaSettings {
  std::string brokers;
  std::string topic;
  std::string progress_topic = "_lakewake_progress";
  RecordFormat format;
  bool takes_over = false;
  bool has_unique_key = false;               // The user vouches for it.
  int64_t transaction_timeout_ms = 900'000;  // The most that a broker allows by default.
  int64_t patience_ms = 30'000;              // How long the cluster may be silent.
  Settings client;                           // For librdkafka.
  std::vector<std::string> secrets;
};

// Reads the file of properties too, if one is named. Throws UsageError, which never quotes a secret.
KafkaSettings ReadSettings(const SinkTarget& target);

bool NamesSecret(const SinkTarget& target);
std::string AddressWithoutSecret(const std::string& address);

}  // namespace lakewake::sinks::kafka
