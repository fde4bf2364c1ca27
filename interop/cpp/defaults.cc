#include "interop/cpp/defaults.h"

#include <fmt/format.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "diagnostics/codes/source.h"
#include "diagnostics/codes/tensorflow.h"
#include "interop/dtypes.h"
#include "interop/escapes.h"
#include "interop/opdef/values.h"
#include "support/limits.h"

namespace opc::interop {
namespace {

using proto::Field;
using proto::FieldSchema;
using proto::Message;
using proto::Type;

struct Refusal {
  Diagnostic error;
};

bool isNumberCharacter(char c) { return isAlphanumeric(c) || c == '.' || c == '+' || c == '-'; }

std::string_view withoutSign(std::string_view number) {
  return number.substr(number.starts_with('-') || number.starts_with('+') ? 1 : 0);
}

std::optional<int64_t> decimal(std::string_view number, Type type) {
  return parseInteger(withoutSign(number), 10, number.starts_with('-'), type);
}

// TensorFlow puts the name of a field before the default, and parses that as an AttrValue.
class DefaultParser {
 public:
  DefaultParser(const SpelledText& spec, size_t begin, AttrType type)
      : spec_(spec),
        begin_(begin),
        prefix_(fmt::format("{}{}: ", type.list ? "list { " : "", findAttrKind(type)->field)),
        text_(prefix_ + spec.bytes().substr(begin) + (type.list ? " }" : "")),
        cursor_(text_) {}

  std::vector<Diagnostic> warnings;

  Field parse() {
    Field value{.span = span(0, text_.size()), .message = Message(Type::AttrValue)};
    readFields(value.message, '\0', 0);
    return value;
  }

 private:
  Span span(size_t begin, size_t end) const {
    const auto inSpec = [&](size_t offset) { return begin_ + std::max(offset, prefix_.size()) - prefix_.size(); };
    return spec_.span(inSpec(begin), inSpec(end));
  }
  Span span(std::string_view part) const {
    const auto begin = static_cast<size_t>(part.data() - text_.data());
    return span(begin, begin + part.size());
  }
  // Of the token just taken, or of the next character if it is empty.
  Diagnostic error(std::string_view token, std::string message) const {
    return {code::kInvalidDefault, span(token), std::move(message)};
  }
  [[noreturn]] void refuse(std::string_view token, std::string message) const {
    throw Refusal{error(token, std::move(message))};
  }
  std::string_view here() const { return cursor_.since(cursor_.offset()); }

  // `closer` is '\0' for the outermost message.
  void readFields(Message& message, char closer, int depth) {
    std::optional<Field> key;  // of several in one entry of a map, TensorFlow takes the last
    for (;;) {
      cursor_.skipBlanksAndComments();
      if (closer == '\0' ? cursor_.atEnd() : cursor_.take({&closer, 1})) break;
      const std::string_view name = cursor_.takeWhile(isWordCharacter);
      if (name.empty()) refuse(name, unexpected(closer));
      cursor_.skipBlanksAndComments();
      const bool colon = cursor_.take(":");
      cursor_.skipBlanksAndComments();
      if (const FieldSchema* schema = findField(message.type(), name)) {
        if (message.conflictWith(*schema) != nullptr) refuse(name, "this gives a second value");
        if (!colon && !isMessage(schema->type)) refuse(here(), fmt::format("expected `:` after {}", name));
        if (schema->name == "key") {
          key = readValue(*schema, depth);
        } else {
          readField(*schema, message, depth);
        }
      } else if (!std::exchange(dropped_, true)) {
        warnings.push_back({code::kDefaultTextIgnored, span(name), fmt::format("TensorFlow ignores `{}` here", name)});
      }
    }
    if (key) message.add(std::move(*key));
  }

  std::string unexpected(char closer) const {
    if (cursor_.atEnd()) return fmt::format("expected `{}`", closer);
    if (isQuote(cursor_.peek())) return "a default has one string literal; TensorFlow does not join several";
    if (cursor_.peek() == ',' && closer != '\0') return "TensorFlow takes no comma between the fields of a default";
    return "unexpected text in the default";
  }

  void readField(const FieldSchema& schema, Message& message, int depth) {
    if (schema.presence != proto::Presence::Repeated || !cursor_.take("[")) {
      message.add(readValue(schema, depth));
      return;
    }
    do {
      cursor_.skipBlanksAndComments();
      if (cursor_.peek() == ']') refuse(here(), "expected a value: TensorFlow takes no comma after the last one");
      message.add(readValue(schema, depth));
    } while (cursor_.take(","));
    if (cursor_.take("]")) return;
    refuse(here(), isBlank(cursor_.peek())
                       ? "expected `,` or `]` at once: TensorFlow takes no blank after a type in a list"
                       : "expected `,` or `]`");
  }

  Field readValue(const FieldSchema& schema, int depth) {
    Field field{&schema};
    const size_t begin = cursor_.offset();
    if (isMessage(schema.type)) {
      readMessage(field, depth + 1);
    } else if (schema.type == Type::String) {
      readString(field);
    } else if (schema.type == Type::Bool) {
      readBool(field);
    } else if (isEnum(schema.type)) {
      readEnum(field);
    } else {
      readNumber(field);
    }
    field.span = span(begin, cursor_.offset());
    if (!isEnum(schema.type)) cursor_.skipBlanksAndComments();
    return field;
  }

  void readMessage(Field& field, int depth) {
    // The text of the value must stay within the limit when an export nests it in an OpList.
    constexpr int kDeepest = Limits::kNesting - 4;
    if (depth > kDeepest) {
      throw Refusal{{code::kLimitExceeded, span(here()), fmt::format("nesting is deeper than {}", kDeepest)}};
    }
    const char closer = cursor_.peek() == '<' ? '>' : '}';
    if (!cursor_.take("{") && !cursor_.take("<")) {
      Diagnostic fault = error(here(), fmt::format("expected `{{` to open a {}", field.name()));
      if (field.schema->type == Type::TensorShapeProto)
        fault.help("write `{ dim { size: 2 } dim { size: 3 } }`, or `{}` for a scalar");
      throw Refusal{fault};
    }
    field.message = Message(field.schema->type);
    readFields(field.message, closer, depth);
    if (field.schema->type == Type::AttrEntry && field.message.fields().size() < 2) {
      refuse(cursor_.since(cursor_.offset() - 1), "an entry of attr needs a key and a value");
    }
  }

  void readString(Field& field) {
    const size_t begin = cursor_.offset();
    if (!isQuote(cursor_.peek())) refuse(cursor_.takeWhile(isWordCharacter), "expected a string in quotes");
    if (!cursor_.skipQuoted(false)) refuse(cursor_.since(begin), "this string has no closing quote");
    const std::string_view literal = cursor_.since(begin);
    Unescaped contents = unescape(literal.substr(1, literal.size() - 2), HexDigits::Any);
    if (!contents.invalid.empty())
      refuse(contents.invalid, fmt::format("`{}` is not a valid escape", contents.invalid));
    field.text = std::move(contents.bytes);
  }

  void readBool(Field& field) {
    const std::string_view word = cursor_.takeWhile(isAlphanumeric);
    if (word == "true" || word == "True" || word == "1") {
      field.integer = 1;
    } else if (word != "false" && word != "False" && word != "0") {
      refuse(word, "expected true or false");
    }
  }

  void readEnum(Field& field) {
    const std::string_view word = cursor_.takeWhile([](char c) { return isWordCharacter(c) || c == '-'; });
    std::optional<int64_t> number = findEnumValue(Type::DataType, word);
    if (!number) number = decimal(word, Type::Int32);
    if (number) {
      field.integer = *number;
      return;
    }
    Diagnostic fault = error(word, "expected a data type, such as DT_FLOAT");
    if (const std::optional<DataType> type = findDataType(word)) {
      const std::string meant = proto::printValue({.schema = field.schema, .integer = info(type->kind).number});
      throw Refusal{fault.help("write " + meant)};
    }
    throw Refusal{fault.suggest(word, enumNames(Type::DataType))};
  }

  void readNumber(Field& field) {
    const std::string_view number = cursor_.takeWhile(isNumberCharacter);
    const Type type = field.schema->type;
    if (number.starts_with("00") || number.starts_with("-00")) refuse(number, "a number cannot start with two zeros");
    if (isReal(type)) {
      readReal(number, field);
      return;
    }
    const std::optional<int64_t> value = decimal(number, type);
    if (!value) refuse(number, fmt::format("expected a decimal {}", typeName(type)));
    field.integer = *value;
    if (withoutSign(number).starts_with('0') && withoutSign(number).size() > 1) {
      misread(number, fmt::format("{} is decimal here, not octal: it is {}", number, *value));
    }
  }

  void readReal(std::string_view number, Field& field) {
    const std::string text(number);
    char* end = nullptr;
    errno = 0;
    field.real = field.schema->type == Type::Float ? std::strtof(text.c_str(), &end) : std::strtod(text.c_str(), &end);
    const bool outOfRange = errno == ERANGE;
    if (number.empty() || *end != '\0') refuse(number, "expected a float, without a suffix");
    const std::string_view type = typeName(field.schema->type);
    if (outOfRange && (std::isinf(field.real) || field.real == 0)) {
      misread(number, fmt::format("{} does not fit a {}, and becomes {}", number, type, field.real));
    } else if (std::ranges::all_of(withoutSign(number), isDigit) && field.real != 0) {
      const std::string stored = fmt::format("{:.0f}", std::abs(field.real));
      if (number.substr(number.find_first_of("123456789")) == stored) return;
      misread(number, fmt::format("a {} cannot hold {}, so it becomes {:.0f}", type, number, field.real));
    }
  }

  void misread(std::string_view number, std::string message) {
    warnings.push_back({code::kDefaultMisread, span(number), std::move(message)});
  }

  const SpelledText& spec_;
  size_t begin_;
  std::string prefix_;
  std::string text_;
  TextCursor cursor_;
  bool dropped_ = false;
};

}  // namespace

std::optional<AttrValue> readDefault(const SpelledText& spec, size_t begin, const Attribute& attribute,
                                     Diagnostics& diagnostics) {
  if (attribute.type.list) {
    const std::string_view text = withoutTrailingBlanks(std::string_view(spec.bytes()).substr(begin));
    if (!text.starts_with('[') || !text.ends_with(']')) {
      diagnostics.report(spec.span(text), code::kInvalidDefault, "the default of a list is written in `[` and `]`");
      return std::nullopt;
    }
    if (std::ranges::all_of(text.substr(1, text.size() - 2), isBlank))
      return AttrValue{AttrValue::List(), spec.span(text)};
  }
  try {
    DefaultParser parser(spec, begin, attribute.type);
    const Field value = parser.parse();
    for (Diagnostic& warning : parser.warnings) diagnostics.add(std::move(warning));
    return readAttrValue(value, attribute.type, "the default of " + attribute.name, diagnostics);
  } catch (const Refusal& refusal) {
    diagnostics.add(refusal.error);
    return std::nullopt;
  }
}

}  // namespace opc::interop
