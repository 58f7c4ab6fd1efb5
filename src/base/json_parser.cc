// This is the only file that uses RapidJSON. simdjson is no choice, since Arrow exports another version of it.
#include "lakewake/base/json_parser.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <rapidjson/writer.h>

namespace lakewake {
namespace {

constexpr unsigned kSpelledNumbers = rapidjson::kParseNumbersAsStringsFlag;
constexpr unsigned kLenientSyntax =
    kSpelledNumbers | rapidjson::kParseNanAndInfFlag | rapidjson::kParseTrailingCommasFlag;

class JsonEventRelay : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonEventRelay> {
 public:
  explicit JsonEventRelay(JsonListener& listener) : listener_(listener) {}

  // NOLINTBEGIN(*-derived-method-shadowing-base-method): RapidJSON finds them through its template argument.
  bool Null() { return listener_.OnScalar(JsonKind::kNull, "null"); }
  bool Bool(bool value) { return listener_.OnScalar(JsonKind::kBooleanOrNumber, value ? "true" : "false"); }
  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return listener_.OnScalar(JsonKind::kBooleanOrNumber, {text, size});
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    return listener_.OnScalar(JsonKind::kString, {text, size});
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) { return listener_.OnKey({text, size}); }
  bool StartObject() { return listener_.OnOpen(JsonKind::kObject); }
  bool StartArray() { return listener_.OnOpen(JsonKind::kArray); }
  bool EndObject(rapidjson::SizeType /*members*/) { return listener_.OnClose(); }
  bool EndArray(rapidjson::SizeType /*elements*/) { return listener_.OnClose(); }
  // NOLINTEND(*-derived-method-shadowing-base-method)

 private:
  JsonListener& listener_;
};

template <unsigned kFlags, typename Stream>
std::optional<JsonParser::Failure> RunJsonReader(rapidjson::Reader& reader, Stream& stream, JsonListener& listener) {
  JsonEventRelay relay(listener);
  const rapidjson::ParseResult result = reader.Parse<kFlags>(stream, relay);
  if (!result.IsError()) return std::nullopt;
  const bool was_ended = result.Code() == rapidjson::kParseErrorTermination;
  return JsonParser::Failure{was_ended ? "" : rapidjson::GetParseError_En(result.Code()), result.Offset()};
}

struct JsonStringSink {
  using Ch = char;
  void Put(char byte) const { *out += byte; }
  void Flush() const {}
  std::string* out;
};

}  // namespace

struct JsonParser::State {
  rapidjson::Reader reader;
  rapidjson::StringStream stream{""};
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

std::optional<JsonParser::Failure> JsonParser::ParseStrictlyInPlace(char* text, JsonListener& listener) {
  // Iterative parsing needs no stack, however deep the text nests.
  constexpr unsigned kFlags = kSpelledNumbers | rapidjson::kParseInsituFlag | rapidjson::kParseIterativeFlag;
  rapidjson::InsituStringStream stream(text);
  return RunJsonReader<kFlags>(state_->reader, stream, listener);
}

std::optional<JsonParser::Failure> JsonParser::ParseLenientlyInPlace(char* text, JsonListener& listener) {
  constexpr unsigned kFlags = kLenientSyntax | rapidjson::kParseInsituFlag;
  rapidjson::InsituStringStream stream(text);
  return RunJsonReader<kFlags>(state_->reader, stream, listener);
}

std::optional<JsonParser::Failure> JsonParser::ParseFirstLeniently(const char* text, JsonListener& listener) {
  constexpr unsigned kFlags = kLenientSyntax | rapidjson::kParseStopWhenDoneFlag;
  state_->stream = rapidjson::StringStream(text);
  return RunJsonReader<kFlags>(state_->reader, state_->stream, listener);
}

size_t JsonParser::position() const { return state_->stream.Tell(); }

void AppendMinimalJsonString(std::string_view text, std::string& out) {
  JsonStringSink sink{&out};
  rapidjson::Writer<JsonStringSink>(sink).String(text.data(), static_cast<rapidjson::SizeType>(text.size()));
}

}  // namespace lakewake
