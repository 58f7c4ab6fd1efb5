// The parser for JSON that comes in bulk: Delta's commits, loaded files, and the documents that a path goes into. It
// reports what it reads as events, and numbers keep their spelling. Other JSON is small, and goes through nlohmann's
// library.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lakewake {

enum class JsonKind : uint8_t { kNull, kBooleanOrNumber, kString, kArray, kObject };

// Each method returns false to end the parse. Text comes without its quotes and escapes.
class JsonListener {
 public:
  virtual ~JsonListener() = default;
  virtual bool OnScalar(JsonKind kind, std::string_view text) = 0;
  virtual bool OnKey(std::string_view text) = 0;
  virtual bool OnOpen(JsonKind kind) = 0;
  virtual bool OnClose() = 0;
};

// The lenient methods accept NaN, Infinity and trailing commas. They recurse, so their listener must bound the depth.
// No method checks that text is UTF-8, and each stops at a zero byte.
class JsonParser {
 public:
  struct Failure {
    std::string cause;  // Empty if the listener ended the parse.
    size_t offset = 0;
  };

  JsonParser();
  ~JsonParser();
  JsonParser(const JsonParser&) = delete;
  JsonParser& operator=(const JsonParser&) = delete;

  // These two parse a whole text, and overwrite it. What the listener is given lasts as long as the text does.
  std::optional<Failure> ParseStrictlyInPlace(char* text, JsonListener& listener);
  std::optional<Failure> ParseLenientlyInPlace(char* text, JsonListener& listener);

  // Parses the value at the start of `text`. What the listener is given lasts only for the call.
  std::optional<Failure> ParseFirstLeniently(const char* text, JsonListener& listener);

  // How far ParseFirstLeniently has read. While a listener is told of a bracket, this is the offset after that bracket.
  size_t position() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Appends a JSON string in which only the characters that JSON forbids are escaped. Other bytes stay as they are.
void AppendMinimalJsonString(std::string_view text, std::string& out);

}  // namespace lakewake
