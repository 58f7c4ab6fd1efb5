#include "lakewake/sinks/kafka/settings.h"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "lakewake/base/error.h"
#include "lakewake/base/printable.h"
#include "lakewake/base/text.h"
#include "lakewake/storage/paths.h"
#include "lakewake/storage/storage.h"

namespace lakewake::sinks::kafka {
namespace {

// The beginnings of the names of the settings that cannot make a change get lost, doubled or out of order.
constexpr auto kHarmlessSettings = std::to_array<std::string_view>(
    {"security.protocol", "ssl.", "sasl.", "https.", "enable.ssl.", "enable.sasl.", "client.", "socket.", "reconnect.",
     "broker.address.", "connections.max.idle.ms", "compression.", "batch.", "linger.ms", "queue.buffering.max.",
     "message.max.bytes", "request.timeout.ms", "retry.backoff.", "transaction.timeout.ms"});
// These become part of a shell command, or load a library. An option can come from a server's client, and a file
// cannot.
constexpr auto kSettingsThatRunCode =
    std::to_array<std::string_view>({"sasl.kerberos.", "ssl.engine.", "ssl.providers"});

bool StartsWithAny(std::string_view name, std::span<const std::string_view> beginnings) {
  return std::ranges::any_of(beginnings, [name](std::string_view beginning) { return name.starts_with(beginning); });
}

bool IsSecretSetting(std::string_view name) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"password", "passphrase", "secret", "key.pem", "jaas", "oauthbearer.config", "oauthbearer.extensions"});
  const std::string lowercase = Lowercase(name);
  return std::ranges::any_of(kWords, [&](std::string_view word) { return lowercase.find(word) != std::string::npos; });
}

bool ConsistsOf(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(Lowercase(text), [marks](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || marks.find(c) != std::string_view::npos;
  });
}

std::string BrokersOf(std::string_view address) {
  const size_t start = address.find("://");
  std::string_view brokers = start == std::string_view::npos ? "" : address.substr(start + 3);
  if (brokers.ends_with('/')) brokers.remove_suffix(1);
  if (!ConsistsOf(brokers, ".-_:,[]")) {
    throw UsageError(
        "A Kafka address is kafka://HOST:PORT, with commas between several brokers, and nothing more. Give the topic "
        "with --topic, and a login with --option properties=FILE.");
  }
  return std::string(brokers);
}

void RequireTopicName(const std::string& name) {
  constexpr size_t kLongestName = 249;
  if (ConsistsOf(name, "._-") && name.size() <= kLongestName && name != "." && name != "..") return;
  throw UsageError(fmt::format("'{}' is no name for a topic. Use up to 249 ASCII letters, digits, '.', '_' and '-'.",
                               Printable(name)));
}

Settings ReadProperties(const std::string& path) {
  const std::string location = NormalizeLocation(path);
  if (IsRemote(location)) throw UsageError("The option 'properties' must name a local file.");
  std::string text;
  try {
    text = LocalStorage()->Open(location)->ReadAll();
  } catch (const FileError&) {
    throw UsageError(fmt::format("The file of properties '{}' cannot be read.", location));
  }
  Settings settings;
  int number = 0;
  for (const std::string& whole_line : Split(WithoutByteOrderMark(text), '\n')) {
    ++number;
    const std::string_view line = Trim(whole_line);
    if (line.empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    const std::string name(Trim(line.substr(0, equals)));
    // The line is not quoted, since it may be the rest of a secret.
    if (equals == std::string_view::npos || !ConsistsOf(name, "._") || name != Lowercase(name))
      throw UsageError(fmt::format("Line {} of '{}' is not of the form name=value.", number, location));
    settings[name] = Trim(line.substr(equals + 1));
  }
  return settings;
}

std::optional<std::string> TakeOption(Settings& options, const std::string& name) {
  const auto node = options.extract(name);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

bool TakeSwitch(Settings& options, const std::string& name, bool usual) {
  const std::optional<std::string> value = TakeOption(options, name);
  return value ? ParseChoice(*value, fmt::format("{} value", name), {"false", "true"}) == 1 : usual;
}

RecordFormat TakeFormat(const std::string& name, Settings& options) {
  RecordFormat format;
  format.has_envelope = name.empty() || ParseChoice(name, "format", {"debezium", "upsert"}) == 0;
  format.has_schemas = TakeSwitch(options, "schemas", false);
  format.has_tombstones = TakeSwitch(options, "tombstones", true);
  format.allows_nonfinite = TakeSwitch(options, "nonfinite.floats", !format.has_schemas);
  if (!format.has_envelope && !format.has_tombstones)
    throw UsageError("The format upsert has only tombstones to tell of deletes, so it cannot go without them.");
  return format;
}

// Files that are shared with other clients often spell these out.
bool SaysWhatHolds(const std::string& name, const std::string& value, const KafkaSettings& settings) {
  return (name == "bootstrap.servers" && value == settings.brokers) ||
         (name == "acks" && (value == "all" || value == "-1")) || (name == "enable.idempotence" && value == "true");
}

void RequireValid(const std::string& name, const std::string& value) {
  if (!StartsWithAny(name, kHarmlessSettings)) {
    throw UsageError(fmt::format(
        "A Kafka sink does not take the option '{}'. It takes schemas, tombstones, nonfinite.floats, unique.key, "
        "progress.topic and properties, and librdkafka's settings for logins, connections, batches and compression. "
        "It sets the rest itself, so that each change arrives once and in order.",
        Printable(name)));
  }
  const std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> trial(rd_kafka_conf_new(),
                                                                                 rd_kafka_conf_destroy);
  std::array<char, 512> reason{};
  if (rd_kafka_conf_set(trial.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) == RD_KAFKA_CONF_OK)
    return;
  throw UsageError(fmt::format("librdkafka refuses the setting '{}'{}.", Printable(name),
                               IsSecretSetting(name) ? "" : ": " + Printable(reason.data())));
}

int64_t TakeMillis(Settings& settings, const std::string& name, int64_t usual) {
  const std::optional<std::string> text = TakeOption(settings, name);
  const std::optional<int64_t> millis = text ? ParseInteger(*text) : usual;
  if (!millis) throw UsageError(fmt::format("The setting '{}' must be a number of milliseconds.", name));
  return *millis;
}

}  // namespace

std::string RecordFormat::Name() const {
  return fmt::format("{} {} schemas", has_envelope ? "debezium" : "upsert", has_schemas ? "with" : "without");
}

KafkaSettings ReadSettings(const SinkTarget& target) {
  KafkaSettings settings{.brokers = BrokersOf(target.address), .topic = target.topic, .takes_over = target.takes_over};
  if (!target.table.empty() || target.topic.empty())
    throw UsageError("A Kafka sink writes to a topic, not to a table. Name it with --topic, or with TOPIC in SQL.");
  Settings options = target.options;
  for (const auto& [name, value] : options) {
    if (StartsWithAny(name, kSettingsThatRunCode))
      throw UsageError(fmt::format("The setting '{}' is taken only from a file of properties.", Printable(name)));
  }
  if (const auto path = TakeOption(options, "properties")) options.merge(ReadProperties(*path));
  settings.format = TakeFormat(target.format, options);
  settings.has_unique_key = TakeSwitch(options, "unique.key", false);
  settings.progress_topic = TakeOption(options, "progress.topic").value_or(settings.progress_topic);
  RequireTopicName(settings.topic);
  RequireTopicName(settings.progress_topic);
  if (settings.topic == settings.progress_topic)
    throw UsageError(fmt::format("The topic '{}' is where sinks keep their progress. Choose another.", settings.topic));
  for (const auto& [name, value] : options) {
    if (SaysWhatHolds(name, value, settings)) continue;
    RequireValid(name, value);
    settings.client[name] = value;
    if (IsSecretSetting(name)) settings.secrets.push_back(value);
  }
  settings.transaction_timeout_ms =
      TakeMillis(settings.client, "transaction.timeout.ms", settings.transaction_timeout_ms);
  settings.patience_ms = TakeMillis(settings.client, "socket.timeout.ms", settings.patience_ms);
  return settings;
}

bool NamesSecret(const SinkTarget& target) {
  return AddressWithoutSecret(target.address) != target.address ||
         std::ranges::any_of(target.options, [](const auto& option) { return IsSecretSetting(option.first); });
}

std::string AddressWithoutSecret(const std::string& address) {
  if (address.find_first_of("@?") == std::string::npos) return address;
  // With both marks, either may be part of a password.
  const size_t at = address.rfind('@');
  const size_t query = address.find('?');
  if (at == std::string::npos) return address.substr(0, query);
  return "kafka://" + (query == std::string::npos ? address.substr(at + 1) : "");
}

}  // namespace lakewake::sinks::kafka
