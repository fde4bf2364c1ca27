#include "interop/proto/text.h"

#include <fmt/format.h>

#include "diagnostics/codes/source.h"
#include "diagnostics/codes/tensorflow.h"
#include "grammar/ProtoTextParser.h"
#include "grammar/stop_at_first_error.h"
#include "interop/cursor.h"
#include "interop/escapes.h"
#include "interop/proto/scalar.h"
#include "support/limits.h"
#include "support/mapped.h"

namespace opc::interop::proto {
namespace {

using Grammar = grammar::ProtoTextParser;
using Tokens = std::vector<std::unique_ptr<antlr4::Token>>;

// A fault after which the rest of the text cannot be read.
struct Stop {
  Code code;
  size_t begin;
  size_t end;
  std::string message;
};

size_t punctuation(char c) {
  constexpr std::string_view kMarks = ":,;-{}<>[]";
  constexpr size_t kTypes[] = {Grammar::COLON,    Grammar::COMMA,   Grammar::SEMICOLON, Grammar::MINUS,
                               Grammar::LBRACE,   Grammar::RBRACE,  Grammar::LANGLE,    Grammar::RANGLE,
                               Grammar::LBRACKET, Grammar::RBRACKET};
  const size_t index = kMarks.find(c);
  return index == std::string_view::npos ? size_t{Grammar::INVALID} : kTypes[index];
}

// A token's stop index is its end here: one past its last byte.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : cursor_(text) { cursor_.take(kByteOrderMark); }

  bool atEnd() {
    cursor_.skipBlanksAndComments();
    return cursor_.atEnd();
  }

  // The tokens up to the end of the next outermost bracket, so that the parser holds one op at a time.
  Tokens nextGroup() {
    Tokens tokens;
    int depth = 0;
    while (!atEnd()) {
      const char first = cursor_.peek();
      tokens.push_back(next());
      if (first == '{' || first == '<' || first == '[') {
        if (++depth > Limits::kNesting) {
          throw Stop{code::kLimitExceeded, cursor_.offset() - 1, cursor_.offset(),
                     fmt::format("nesting is deeper than {}", Limits::kNesting)};
        }
      } else if ((first == '}' || first == '>' || first == ']') && --depth <= 0) {
        if (!atEnd() && (cursor_.peek() == ',' || cursor_.peek() == ';')) tokens.push_back(next());
        break;
      }
    }
    const size_t end = tokens.back()->getStopIndex();
    tokens.push_back(token(antlr4::Token::EOF, end, end));
    return tokens;
  }

 private:
  static std::unique_ptr<antlr4::Token> token(size_t type, size_t begin, size_t end) {
    auto token = std::make_unique<antlr4::CommonToken>(type);
    token->setStartIndex(begin);
    token->setStopIndex(end);
    return token;
  }

  std::unique_ptr<antlr4::Token> next() {
    const size_t begin = cursor_.offset();
    const size_t type = scan();
    return token(type, begin, cursor_.offset());
  }

  size_t scan() {
    const size_t begin = cursor_.offset();
    const char first = cursor_.peek();
    if (isQuote(first)) {
      if (cursor_.skipQuoted(true)) return Grammar::STRING;
      throw Stop{code::kProtoSyntax, begin, begin + 1, "this string does not end on its line"};
    }
    if (isDigit(first) || (first == '.' && isDigit(cursor_.peek(1)))) {
      const auto inNumber = [](char c) { return isWordCharacter(c) || c == '.'; };
      if (toLower(cursor_.takeWhile(inNumber).back()) == 'e' && (cursor_.take("+") || cursor_.take("-"))) {
        cursor_.takeWhile(inNumber);
      }
      return Grammar::NUMBER;
    }
    if (!cursor_.takeWhile(isWordCharacter).empty()) return Grammar::NAME;
    if (cursor_.takeWhile([](char c) { return !isAscii(c); }).empty()) cursor_.advance();
    return punctuation(first);
  }

  TextCursor cursor_;
};

std::string_view closerOf(size_t opener) {
  if (opener == Grammar::LBRACE) return "}";
  if (opener == Grammar::LANGLE) return ">";
  return opener == Grammar::LBRACKET ? "]" : "";
}

[[noreturn]] void stopAtError(antlr4::Parser& parser) {
  antlr4::ParserRuleContext& rule = *parser.getContext();
  const antlr4::Token* found = parser.getCurrentToken();
  const antlr4::Token* first = rule.getStart();
  std::string_view closer;
  if (first != found && rule.getRuleIndex() != Grammar::RuleFields) closer = closerOf(first->getType());
  std::string message = "expected a value";
  if (!closer.empty() && found->getType() == antlr4::Token::EOF) {
    message = fmt::format("this has no closing `{}`", closer);
    found = first;
  } else if (!closer.empty()) {
    message = fmt::format("expected {} or `{}`", closer == "]" ? "`,`" : "a field name", closer);
  } else if (rule.getRuleIndex() == Grammar::RuleFields) {
    message = "expected a field name";
  }
  throw Stop{code::kProtoSyntax, found->getStartIndex(), found->getStopIndex(), message};
}

// Turns the parse tree into fields of the schema.
class Reader {
 public:
  // If `whole` is a string that holds the text, every fault is reported there; otherwise it is the text's file.
  Reader(std::string_view text, Span whole, bool inString, Diagnostics& diagnostics)
      : text_(text), whole_(whole), inString_(inString), diagnostics_(diagnostics) {}

  void read(const std::function<void(Grammar::FieldContext&)>& readField) {
    try {
      Grammar parser(nullptr);
      parser.setErrorHandler(std::make_shared<grammar::StopAtFirstError>(stopAtError));
      for (Lexer lexer(text_); !lexer.atEnd();) {
        antlr4::ListTokenSource source(lexer.nextGroup());
        antlr4::CommonTokenStream stream(&source);
        parser.setTokenStream(&stream);
        for (Grammar::FieldContext* field : parser.fields()->field()) readField(*field);
      }
    } catch (const Stop& stop) {
      diagnostics_.report(span(stop.begin, stop.end), stop.code, stop.message);
    }
  }

  void readField(Grammar::FieldContext& written, Message& message) {
    const FieldSchema* schema = lookUp(*written.getStart(), message);
    if (schema == nullptr) return;
    if (!isMessage(schema->type) && written.COLON() == nullptr) {
      reportInvalid(span(*written.getStart()), fmt::format("expected `:` after {}", schema->name));
    } else if (Grammar::ValueContext* value = written.value()) {
      readValue(*value, *schema, message);
    } else if (schema->presence != Presence::Repeated) {
      reportInvalid(span(*written.list()), fmt::format("{} takes one value, not a list", schema->name));
    } else {
      for (Grammar::ValueContext* element : written.list()->value()) readValue(*element, *schema, message);
    }
  }

 private:
  Span span(size_t begin, size_t end) const {
    return inString_ ? whole_ : Span{whole_.file, static_cast<uint32_t>(begin), static_cast<uint32_t>(end)};
  }
  Span span(const antlr4::Token& token) const { return span(token.getStartIndex(), token.getStopIndex()); }
  Span span(antlr4::ParserRuleContext& rule) const {
    return span(rule.getStart()->getStartIndex(), rule.getStop()->getStopIndex());
  }
  std::string_view text(const antlr4::Token& token) const {
    return text_.substr(token.getStartIndex(), token.getStopIndex() - token.getStartIndex());
  }

  Diagnostic& reportInvalid(Span where, std::string message) {
    return diagnostics_.report(where, code::kInvalidField, std::move(message));
  }

  void suggest(Diagnostic& error, std::string_view written, const std::vector<std::string_view>& names) const {
    error.suggest(written, names);
    if (inString_) error.fix.reset();
  }

  const FieldSchema* lookUp(const antlr4::Token& name, const Message& message) {
    const FieldSchema* schema = findField(message.type(), text(name));
    if (schema == nullptr) {
      const auto names = mapped<std::string_view>(fieldsOf(message.type()), &FieldSchema::name);
      const std::string what = fmt::format("{} has no field {}", typeName(message.type()), text(name));
      suggest(diagnostics_.report(span(name), code::kUnknownField, what), text(name), names);
      return nullptr;
    }
    const FieldSchema* other = message.conflictWith(*schema);
    if (other == nullptr) return schema;
    reportInvalid(span(name), other == schema ? fmt::format("{} is set twice", schema->name)
                                              : fmt::format("{} and {} exclude each other", other->name, schema->name));
    return nullptr;
  }

  void readValue(Grammar::ValueContext& written, const FieldSchema& schema, Message& message) {
    Field field{&schema, span(written)};
    const size_t first = written.getStart()->getType();
    const bool braced = first == Grammar::LBRACE || first == Grammar::LANGLE;
    if (braced != isMessage(schema.type) || (first == Grammar::STRING) != (schema.type == Type::String)) {
      reportType(field);
    } else if (braced) {
      field.message = Message(schema.type);
      for (Grammar::FieldContext* inner : written.field()) readField(*inner, field.message);
    } else if (first == Grammar::STRING) {
      for (antlr4::tree::TerminalNode* piece : written.STRING()) field.text += readString(*piece->getSymbol());
    } else if (!readScalar(text(*written.getStop()), first == Grammar::MINUS, field)) {
      Diagnostic& error = reportType(field);
      if (isEnum(schema.type)) suggest(error, text(*written.getStop()), enumNames(schema.type));
    }
    message.add(std::move(field));
  }

  Diagnostic& reportType(const Field& field) {
    const Type type = field.schema->type;
    const std::string_view form = isMessage(type) ? ", in braces" : (type == Type::String ? ", in quotes" : "");
    return reportInvalid(field.span, fmt::format("{} takes a value of type {}{}", field.name(), typeName(type), form));
  }

  std::string readString(const antlr4::Token& token) {
    const std::string_view literal = text(token);
    Unescaped contents = unescape(literal.substr(1, literal.size() - 2), HexDigits::Two);
    if (!contents.invalid.empty()) {
      const auto begin = static_cast<size_t>(contents.invalid.data() - text_.data());
      diagnostics_.report(span(begin, begin + contents.invalid.size()), code::kProtoSyntax, "invalid escape");
    }
    return std::move(contents.bytes);
  }

  std::string_view text_;
  Span whole_;
  bool inString_;
  Diagnostics& diagnostics_;
};

}  // namespace

void parseFile(const Sources& sources, FileId file, Type type, Diagnostics& diagnostics,
               const std::function<void(const Field&)>& take) {
  Reader reader(sources[file].text, {file}, false, diagnostics);
  reader.read([&](Grammar::FieldContext& written) {
    const size_t errors = diagnostics.errorCount();
    Message message(type);
    reader.readField(written, message);
    if (diagnostics.errorCount() > errors) return;
    for (const Field& field : message.fields()) take(field);
  });
}

std::optional<Message> parseString(std::string_view text, Span span, Type type, Diagnostics& diagnostics) {
  const size_t errors = diagnostics.errorCount();
  Message message(type);
  Reader reader(text, span, true, diagnostics);
  reader.read([&](Grammar::FieldContext& written) { reader.readField(written, message); });
  if (diagnostics.errorCount() > errors) return std::nullopt;
  return message;
}

}  // namespace opc::interop::proto
