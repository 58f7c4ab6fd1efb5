#include "lakewake/sql/statements/writes/copy/json_record.h"

#include "lakewake/base/json_parser.h"

namespace lakewake::sql {

class JsonRecord::Parser : public JsonListener {
 public:
  explicit Parser(JsonRecord& record) : record_(record) {}

  std::optional<Failure> Run(std::string_view text) {
    open_.clear();
    const auto failure = parser_.ParseFirstLeniently(text.data(), *this);
    record_.source_ = text.substr(0, parser_.position());
    if (!failure) return std::nullopt;
    return Failure{failure->cause.empty() ? "It nests deeper than the limit of 300 levels." : failure->cause,
                   parser_.position()};
  }

  bool OnScalar(JsonKind kind, std::string_view text) override {
    return Add(kind == JsonKind::kNull ? Kind::kNull : Kind::kScalar, text);
  }

  bool OnKey(std::string_view text) override { return Add(Kind::kScalar, text); }

  bool OnOpen(JsonKind kind) override {
    open_.push_back(record_.values_.size());
    record_.values_.push_back({kind == JsonKind::kObject ? Kind::kObject : Kind::kArray, 0, parser_.position() - 1, 0});
    return open_.size() <= kDeepest;
  }

  bool OnClose() override {
    Value& value = record_.values_[open_.back()];
    value.after = record_.values_.size();
    value.end = parser_.position();
    open_.pop_back();
    return true;
  }

 private:
  static constexpr size_t kDeepest = 300;

  bool Add(Kind kind, std::string_view text) {
    std::string& scalars = record_.scalars_;
    record_.values_.push_back({kind, record_.values_.size() + 1, scalars.size(), scalars.size() + text.size()});
    scalars += text;
    return true;
  }

  JsonRecord& record_;
  JsonParser parser_;
  std::vector<size_t> open_;
};

JsonRecord::JsonRecord() : parser_(std::make_unique<Parser>(*this)) {}
JsonRecord::~JsonRecord() = default;

std::optional<JsonRecord::Failure> JsonRecord::Parse(std::string_view text) {
  values_.clear();
  scalars_.clear();
  return parser_->Run(text);
}

std::string_view JsonRecord::Text(size_t value) {
  const auto [kind, after, begin, end] = values_[value];
  if (kind == Kind::kNull || kind == Kind::kScalar) return std::string_view(scalars_).substr(begin, end - begin);
  compact_.clear();
  bool is_in_string = false;
  for (size_t at = begin; at < end; ++at) {
    const char letter = source_[at];
    if (letter == '"') is_in_string = !is_in_string;
    if (!is_in_string && (letter == '}' || letter == ']') && compact_.ends_with(',')) compact_.pop_back();
    if (is_in_string || static_cast<uint8_t>(letter) > ' ') compact_ += letter;
    if (letter == '\\') compact_ += source_[++at];
  }
  return compact_;
}

}  // namespace lakewake::sql
