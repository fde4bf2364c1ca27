#include "tensors/literal.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "check/checker.h"
#include "consteval/print.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/run.h"
#include "runtime/abi.h"
#include "support/mapped.h"

namespace opc::tensors {
namespace {

using Special = WrittenNumber::Special;

bool isQuote(char c) { return c == '"' || c == '`'; }

struct Malformed {
  Span where;
  std::string why;
};

// Finds the lists, or throws Malformed. What stands between their commas is left for later.
class ListParser {
 public:
  ListParser(const Sources& sources, Span span) : text_(sources[span.file].text), whole_(span), at_(span.begin) {}

  Literal parse() {
    Literal literal = value(0);
    if (peek() != '\0') fail("expected the end of the value; write a list as [1, 2]");
    return literal;
  }

 private:
  [[noreturn]] void fail(std::string why) const {
    throw Malformed{{whole_.file, at_, std::min(at_ + 1, whole_.end)}, std::move(why)};
  }

  char peek() {
    while (at_ < whole_.end && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return at_ < whole_.end ? text_[at_] : '\0';
  }

  Literal value(int depth) {
    const char opener = peek();
    if (opener != '[' && opener != '{') return item();
    if (depth > OPC_MAX_RANK) fail(fmt::format("a tensor has at most {} dimensions", OPC_MAX_RANK));
    const char closer = opener == '[' ? ']' : '}';
    Literal list{{whole_.file, at_++, 0}, true};
    while (peek() != closer) {
      if (peek() == '\0') fail(fmt::format("expected `{}`; quote a value that has blanks in it", closer));
      list.items.push_back(value(depth + 1));
      if (peek() == ',') {
        ++at_;
      } else if (peek() != closer && peek() != '\0') {
        fail(fmt::format("expected `,` or `{}`", closer));
      }
    }
    list.span.end = ++at_;
    return list;
  }

  Literal item() {
    Span span{whole_.file, at_, at_};
    int parentheses = 0;
    for (char c = peek(); c != '\0' && (parentheses > 0 || std::string_view(",]}").find(c) == std::string_view::npos);
         c = peek()) {
      if (c == '(') ++parentheses;
      if (c == ')') --parentheses;
      ++at_;
      if (isQuote(c)) skipString(c);
      span.end = at_;
    }
    if (span.begin == span.end) fail("expected a value");
    return Literal{span};
  }

  void skipString(char quote) {
    while (at_ < whole_.end && text_[at_] != quote) at_ += quote == '"' && text_[at_] == '\\' ? 2 : 1;
    at_ = std::min(at_ + 1, whole_.end);
  }

  std::string_view text_;
  Span whole_;
  uint32_t at_;
};

Special specialOf(std::string_view text) {
  std::string word(text.substr(text.find_first_of("+-") == 0 ? 1 : 0));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const bool negative = text.starts_with('-');
  if (word == "nan") return Special::Nan;
  if (word == "inf" || word == "infinity") return negative ? Special::NegativeInfinity : Special::Infinity;
  return negative && (word == "0" || word == "0." || word == "0.0") ? Special::NegativeZero : Special::None;
}

// Python's spellings are as good as the op language's, and as in Python 1/4 is not zero.
std::string respelled(std::string_view text) {
  if (text == "True" || text == "False") return text == "True" ? "true" : "false";
  if (text.find_first_of("\"`'") != std::string_view::npos) return std::string(text);
  std::string word;
  for (const char c : text) word += c == '/' ? "*1.0/" : std::string(1, c);
  const size_t last = word.find_last_not_of(')');
  const bool imaginary = last != std::string::npos && last > 0 && word[last] == 'j';
  if (imaginary && word.find_first_not_of("0123456789.eE+-( ") == last) word[last] = 'i';
  return word;
}

std::vector<std::string_view> tensorKindNames() {
  std::vector<std::string_view> names;
  for (const KindInfo& row : kindTable()) {
    if (tensorCanHold(row.kind)) names.push_back(row.name);
  }
  return names;
}

Kind realKind(Kind kind) { return is(kind, kComplex) ? partOf(kind) : kind; }

constant::Result<constant::Fitted> fitNumber(const WrittenNumber& number, Kind kind, const Target& target) {
  if (number.special != Special::None && number.special != Special::NegativeZero) {
    const KindInfo& real = info(realKind(kind));
    if (!is(real.kind, kFloat) ||
        !(number.special == Special::Nan ? real.format.hasNan() : real.format.hasInfinity())) {
      return constant::Failure::Overflow;
    }
    return constant::Fitted{number.value};
  }
  return constant::fit(number.value, kind, target);
}

}  // namespace

std::nullopt_t LiteralReader::refuse(Span span, std::string message) const {
  diagnostics_.report(span, code::kInvalidValue, std::move(message));
  return std::nullopt;
}

std::optional<Literal> LiteralReader::parse(Span span) const {
  try {
    return ListParser(sources_, span).parse();
  } catch (const Malformed& fault) {
    return refuse(fault.where, fault.why);
  }
}

std::optional<TensorLiteral> LiteralReader::flatten(const Literal& literal) const {
  TensorLiteral tensor;
  std::vector<const Literal*> level = {&literal};
  while (!level.empty()) {
    const Literal& first = *level.front();
    std::vector<const Literal*> next;
    for (const Literal* each : level) {
      if (each->isList != first.isList || each->items.size() != first.items.size()) {
        return refuse(each->span, first.isList
                                      ? fmt::format("expected a list of {}, like the first", first.items.size())
                                      : "expected one element, like the first");
      }
      if (!each->isList) tensor.elements.push_back(each->span);
      for (const Literal& item : each->items) next.push_back(&item);
    }
    if (first.isList) tensor.shape.push_back(std::ssize(first.items));
    level = std::move(next);
  }
  return tensor;
}

std::optional<WrittenNumber> LiteralReader::number(Span span) const {
  if (const Special special = specialOf(text(span)); special != Special::None) return WrittenNumber{span, {}, special};
  const FileId expression = sources_.add(sources_[span.file].path, respelled(text(span)));
  const auto constant = checker_.evaluate(expression, scope_);
  if (!constant) return std::nullopt;
  return WrittenNumber{span, constant->value};
}

std::optional<constant::Bits> LiteralReader::bits(const WrittenNumber& number, Kind kind) const {
  const auto fitted = fitNumber(number, kind, target_);
  const std::string_view written = text(number.span);
  if (!fitted) {
    const bool overflow = fitted.failure() == constant::Failure::Overflow;
    Diagnostic& error = diagnostics_.report(number.span, overflow ? code::kConstantOverflow : code::kInvalidValue,
                                            fmt::format("{} does not fit {}", written, name(kind)));
    if (is(kind, kBoolean)) error.help("write true or false");
    return std::nullopt;
  }
  if (fitted->underflow) {
    diagnostics_.report(number.span, code::kConstantUnderflow,
                        fmt::format("{} becomes {} in {}", written,
                                    info(kind).format.hasZero() ? "zero" : "the lowest value", name(kind)));
  } else if (fitted->inexact && written.find_first_not_of("+-0123456789") == std::string_view::npos) {
    diagnostics_.report(number.span, code::kConstantInexact,
                        fmt::format("{} becomes {} in {}", written, constant::briefText(fitted->value), name(kind)));
  }
  const Kind real = realKind(kind);
  if (number.special == Special::None || !is(real, kFloat)) return constant::encode(fitted->value, kind, target_);
  if (number.special == Special::NegativeZero)
    return constant::Bits{info(real).format.hasNegativeZero() ? info(real).format.signBit() : 0};
  if (number.special == Special::Nan) return constant::Bits{constant::nanBits(real)};
  return constant::Bits{constant::infinityBits(real, number.special == Special::NegativeInfinity)};
}

std::optional<std::string> LiteralReader::string(Span span) const {
  if (text(span).empty() || !isQuote(text(span).front())) return std::string(text(span));
  const auto read = number(span);
  if (!read) return std::nullopt;
  if (read->value.form() != constant::Value::Form::String) return refuse(span, "expected a string");
  return read->value.asString();
}

std::optional<NativeTensor> LiteralReader::tensor(const TensorLiteral& literal, Kind kind) const {
  NativeTensor tensor{.kind = kind, .shape = literal.shape};
  for (const Span span : literal.elements) {
    if (is(kind, kString)) {
      std::optional<std::string> bytes = string(span);
      if (!bytes) return std::nullopt;
      tensor.strings.push_back(std::move(*bytes));
      continue;
    }
    const auto read = number(span);
    const auto stored = read ? bits(*read, kind) : std::nullopt;
    if (!stored) return std::nullopt;
    appendBits(tensor, *stored);
  }
  return tensor;
}

std::optional<Kind> LiteralReader::chooseKind(const std::vector<Span>& elements, const TypeSet& kinds) const {
  if (kinds.size() == 1) return kinds.front();
  std::vector<WrittenNumber> numbers;
  for (const Span span : elements) {
    std::optional<WrittenNumber> read = number(span);
    if (!read) return std::nullopt;
    numbers.push_back(std::move(*read));
  }
  for (const bool exactly : {true, false}) {
    for (const Kind kind : kinds) {
      const auto holds = [&](const WrittenNumber& number) {
        const auto fitted = fitNumber(number, kind, target_);
        const bool whole = text(number.span).find_first_not_of("+-0123456789") == std::string_view::npos;
        return fitted && !(exactly && (fitted->underflow || (whole && fitted->inexact)));
      };
      if (std::ranges::all_of(numbers, holds)) return kind;
    }
  }
  return kinds.front();
}

std::optional<AttrValue> LiteralReader::shape(Span span) const {
  if (text(span) == "?") return AttrValue{ShapeValue{}, span};
  const auto list = parse(span);
  if (!list) return std::nullopt;
  if (!list->isList) return refuse(span, "expected a shape, such as [2, ?, 3], or ? for an unknown rank");
  std::vector<int64_t> sizes;
  for (const Literal& item : list->items) {
    const auto size = text(item.span) == "?" ? AttrValue{int64_t{-1}} : element(item.span, {.kind = Kind::Int64});
    if (!size) return std::nullopt;
    sizes.push_back(std::get<int64_t>(size->value));
  }
  return AttrValue{ShapeValue{sizes}, span};
}

std::optional<AttrValue> LiteralReader::element(Span span, AttrType type) const {
  if (type.of == AttrClass::Shape) return shape(span);
  if (type.of == AttrClass::Type) {
    if (const auto kind = findKind(text(span)); kind && tensorCanHold(*kind)) return AttrValue{*kind, span};
    diagnostics_.report(span, code::kInvalidValue, fmt::format("`{}` is not a type that a tensor can hold", text(span)))
        .suggest(text(span), tensorKindNames());
    return std::nullopt;
  }
  if (type.of != AttrClass::Scalar || is(type.kind, kString)) {
    const auto bytes = string(span);
    if (!bytes) return std::nullopt;
    return type.of == AttrClass::Scalar ? AttrValue{*bytes, span} : AttrValue{ProtoValue{*bytes}, span};
  }
  if (text(span).find_first_of("[{") == 0)
    return refuse(span, fmt::format("expected one {}, not a list", name(type.kind)));
  const auto read = number(span);
  const auto stored = read ? bits(*read, type.kind) : std::nullopt;
  if (!stored) return std::nullopt;
  const auto real = [&](uint64_t part) {
    const Kind kind = realKind(type.kind);
    const auto value = constant::decode({part}, kind, target_);
    const double size = value ? constant::toDouble(*value) : read->special == Special::Nan ? NAN : INFINITY;
    return std::copysign(size, part >> (info(kind).bits - 1) != 0 ? -1.0 : 1.0);
  };
  if (is(type.kind, kBoolean)) return AttrValue{stored->real != 0, span};
  if (is(type.kind, kFloat)) return AttrValue{real(stored->real), span};
  if (is(type.kind, kComplex)) return AttrValue{std::complex(real(stored->real), real(stored->imag)), span};
  return AttrValue{read->value.asInt64().value_or(static_cast<int64_t>(stored->real)), span};
}

std::optional<AttrValue> LiteralReader::attribute(Span span, AttrType type) const {
  if (!type.list) return element(span, type);
  const auto list = parse(span);
  if (!list) return std::nullopt;
  if (!list->isList) return refuse(span, fmt::format("expected a list, such as [{}]", text(span)));
  AttrValue::List values;
  for (const Literal& item : list->items) {
    std::optional<AttrValue> value = element(item.span, type);
    if (!value) return std::nullopt;
    values.push_back(std::move(*value));
  }
  return AttrValue{std::move(values), span};
}

}  // namespace opc::tensors
