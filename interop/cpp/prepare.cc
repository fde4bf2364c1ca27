#include "interop/cpp/prepare.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

#include "interop/characters.h"
#include "interop/cpp/lexer.h"
#include "interop/cpp/macros.h"

namespace opc::interop {
namespace {

using Lexemes = std::span<const Lexeme>;
using LineForm = PreparedFile::LineForm;

// A condition is evaluated recursively, and Wave takes quadratic time to spell out a condition or the name of a header.
constexpr size_t kLongestDirective = 512;

bool isWordAt(Lexemes line, size_t index) { return index < line.size() && line[index].form == Lexeme::Form::Word; }
bool hasTextAt(Lexemes line, size_t index, std::string_view text) {
  return index < line.size() && line[index].text == text;
}

// The `"a.h"` or `<a.h>` that the lexemes start with, as one string.
std::optional<Lexeme> headerName(Lexemes line) {
  if (line.empty()) return std::nullopt;
  if (line.front().form == Lexeme::Form::String) return line.front();
  const auto close = std::ranges::find(line, ">", &Lexeme::text);
  if (line.front().text != "<" || close == line.end()) return std::nullopt;
  return Lexeme{Lexeme::Form::String, "", line.front().begin, close->end, true};
}

// The number of lexemes in the `(a, b, rest...)` that they start with; 0 if it is malformed.
size_t parameterListLength(Lexemes list) {
  if (hasTextAt(list, 1, ")")) return 2;
  for (size_t i = 1;; i += 2) {
    const size_t dots = isWordAt(list, i) ? i + 1 : i;
    if (hasTextAt(list, dots, "...")) return hasTextAt(list, dots + 1, ")") ? dots + 2 : 0;
    if (!isWordAt(list, i)) return 0;
    if (!hasTextAt(list, i + 1, ",")) return hasTextAt(list, i + 1, ")") ? i + 2 : 0;
  }
}

bool startsLikeDirective(std::string_view word) {
  constexpr std::string_view kNames[] = {"define",  "elif", "else",   "endif",  "endregion", "error",  "if",
                                         "include", "line", "pragma", "region", "undef",     "warning"};
  return std::ranges::any_of(kNames, [&](std::string_view name) { return word.starts_with(name); });
}

// Wave sees a directive even in the middle of a line, as in `#line_count`. Such a word is a macro's parameter, whose
// name does not matter.
void renameFalseDirectives(std::vector<Lexeme>& line) {
  std::set<std::string> words;
  for (size_t i = 2; i < line.size(); ++i) {
    if (line[i - 1].text == "#" && startsLikeDirective(line[i].text)) words.insert(line[i].text);
  }
  for (size_t i = line.front().text == "#" ? 3 : 0; i < line.size(); ++i) {
    if (words.contains(line[i].text)) line[i].text.insert(0, "OPC_");
  }
}

// GNU's `, ## __VA_ARGS__`
bool isOptionalComma(Lexemes body, size_t index, std::string_view variadic) {
  return !variadic.empty() && body[index].text == "," && hasTextAt(body, index + 1, "##") &&
         hasTextAt(body, index + 2, variadic);
}

// Wave reads past the end of a definition with such a __VA_OPT__.
bool hasUnclosedOptionalPart(Lexemes body) {
  size_t depth = 0;  // inside the outermost one
  for (size_t i = 0; i < body.size(); ++i) {
    const bool opens = i > 0 && body[i - 1].text == "__VA_OPT__";
    if (body[i].text == "(" && (opens || depth > 0)) ++depth;
    if (body[i].text == ")" && depth > 0) --depth;
  }
  return depth > 0;
}

size_t countOptionalParts(Lexemes body, std::string_view variadic) {
  size_t count = 0;
  for (size_t i = 0; i < body.size(); ++i) {
    if (body[i].text == "__VA_OPT__" || isOptionalComma(body, i, variadic)) ++count;
  }
  return count;
}

class Preparer {
 public:
  Preparer(FileId file, std::string_view source, const std::function<bool(std::string_view)>& hasInclude)
      : source_(source), hasInclude_(hasInclude) {
    result_.file = file;
  }

  PreparedFile run() && {
    for (CppLexer lexer(source_); !lexer.atEnd();) {
      std::vector<Lexeme> line = lexer.nextLine();
      if (line.empty()) continue;
      renameFalseDirectives(line);
      const std::string tested = std::exchange(testedMacro_, "");
      if (line.front().text != "#") {
        writeLine(LineForm::Code, "", line.front(), line);
      } else if (isWordAt(line, 1)) {
        writeDirective(line[1], Lexemes(line).subspan(2), tested);
      }
    }
    return std::move(result_);
  }

 private:
  uint32_t offset() const { return static_cast<uint32_t>(result_.text.size()); }

  void write(const Lexeme& lexeme, std::string_view text) {
    const char last = result_.text.empty() ? ' ' : result_.text.back();
    // Keeps Wave from seeing the digraphs `<:` and `%:`, trigraphs, and a prefix on a reference.
    const bool joins = last == '?' || (text == ":" && (last == '<' || last == '%')) ||
                       (text.starts_with('"') && isWordCharacter(last));
    if (lexeme.afterBlank || joins) result_.text += ' ';
    result_.places.push_back({offset(), lexeme.begin, lexeme.end});
    result_.text += text;
  }

  void write(const Lexeme& lexeme) {
    if (lexeme.form == Lexeme::Form::String) {
      write(lexeme, literalReference({result_.file, lexeme.begin, lexeme.end}));
    } else {
      write(lexeme, lexeme.text == "_Pragma" ? "OPC_PRAGMA" : std::string_view(lexeme.text));
    }
  }

  void startLine(LineForm form, std::string_view directive, const Lexeme& first) {
    result_.lines.push_back({form, offset()});
    if (directive.empty()) return;
    result_.places.push_back({offset(), first.begin, first.end});
    result_.text += fmt::format("#{} ", directive);
  }

  void writeLine(LineForm form, std::string_view directive, const Lexeme& first, Lexemes rest) {
    startLine(form, directive, first);
    for (const Lexeme& lexeme : rest) write(lexeme);
    result_.text += '\n';
  }

  void writeDirective(const Lexeme& directive, Lexemes rest, std::string_view tested) {
    const std::string& name = directive.text;
    if (name == "if" || name == "elif") {
      writeCondition(directive, rest);
    } else if (name == "ifdef" || name == "ifndef" || name == "elifdef" || name == "elifndef") {
      writeDefinedTest(directive, rest);
    } else if (name == "else" || name == "endif") {
      if (name == "endif") endConditional();
      writeLine(LineForm::OtherDirective, name, directive, {});
    } else if (name == "include" || name == "include_next" || name == "import") {
      const std::optional<Lexeme> header = headerName(rest);
      if (header) rest = {&*header, 1};
      if (!rest.empty() && rest.size() <= kLongestDirective) writeLine(LineForm::Include, "include", directive, rest);
    } else if (name == "error") {
      Lexeme whole = directive;  // its place takes in the message, which Wave need not see
      if (!rest.empty()) whole.end = rest.back().end;
      writeLine(LineForm::Error, "error", whole, {});
    } else if (name == "pragma") {
      result_.once = result_.once || hasTextAt(rest, 0, "once");
    } else if ((name == "define" || name == "undef") && isWordAt(rest, 0) && !isPredefined(rest[0].text)) {
      // Compilers let a macro be defined again, and Wave does not. But an #undef would hide an include guard.
      if (name == "undef" || rest[0].text != tested)
        writeLine(LineForm::OtherDirective, "undef", directive, rest.first(1));
      if (name == "define") writeDefinition(directive, rest);
    }
  }

  void startBranch(const Lexeme& directive, std::string_view written) {
    if (directive.text.starts_with("if")) open_.emplace_back();
    if (!open_.empty()) open_.back().push_back(result_.lines.size());
    startLine(LineForm::Condition, written, directive);
  }

  void endConditional() {
    if (open_.empty()) return;
    for (const size_t line : open_.back()) result_.lines[line].blockEnd = offset();
    open_.pop_back();
  }

  void writeDefinedTest(const Lexeme& directive, Lexemes rest) {
    const std::string macro = isWordAt(rest, 0) ? rest[0].text : "";
    const bool negated = directive.text.ends_with("ndef");
    const bool first = directive.text.starts_with("if");
    if (macro.empty()) {
      startBranch(directive, first ? "if ?" : "elif ?");
    } else if (isPredefined(macro)) {
      startBranch(directive, fmt::format("{} {}", first ? "if" : "elif", negated ? 0 : 1));
    } else if (first) {
      startBranch(directive, fmt::format("{} {}", directive.text, macro));
      if (negated) testedMacro_ = macro;
    } else {
      startBranch(directive, fmt::format("elif {}defined({})", negated ? "!" : "", macro));
    }
    result_.text += '\n';
  }

  void writeCondition(const Lexeme& directive, Lexemes rest) {
    startBranch(directive, directive.text);
    if (rest.empty() || rest.size() > kLongestDirective) {
      result_.text += "?\n";
      return;
    }
    for (size_t i = 0; i < rest.size(); ++i) {
      const bool asks = rest[i].text.starts_with("__has_include") && hasTextAt(rest, i + 1, "(");
      const std::optional<Lexeme> header = asks ? headerName(rest.subspan(i + 2)) : std::nullopt;
      if (!header) {
        write(rest[i]);
        continue;
      }
      write(rest[i], hasInclude_(source_.substr(header->begin, header->end - header->begin)) ? " 1 " : " 0 ");
      while (i < rest.size() && rest[i].begin < header->end) ++i;
    }
    result_.text += '\n';
  }

  void writeDefinition(const Lexeme& directive, Lexemes definition) {
    const bool registers = std::ranges::any_of(definition.subspan(1), [&](const Lexeme& lexeme) {
      return isRegistrationMacro(lexeme.text) || result_.registeringMacros.contains(lexeme.text);
    });
    if (registers) result_.registeringMacros.insert(definition[0].text);
    const LineForm form = registers ? LineForm::RegisteringDefinition : LineForm::OtherDirective;
    const bool isFunction = hasTextAt(definition, 1, "(") && !definition[1].afterBlank;
    const Lexemes head = definition.first(1 + (isFunction ? parameterListLength(definition.subspan(1)) : 0));
    const Lexemes body = definition.subspan(head.size());
    if ((isFunction && head.size() == 1) || hasUnclosedOptionalPart(body)) {
      return writeMalformedDefinition(form, directive, definition[0]);
    }
    const bool isVariadic = isFunction && head[head.size() - 2].text == "...";
    const Lexeme* named = isVariadic && isWordAt(head, head.size() - 3) ? &head[head.size() - 3] : nullptr;
    std::string_view variadic = isVariadic ? "__VA_ARGS__" : "";
    if (named != nullptr) variadic = named->text;
    if (std::max((head.size() - 1) / 2, countOptionalParts(body, variadic)) > kMostMacroParameters) {
      return writeLine(LineForm::HugeDefinition, "error", definition[0], {});
    }
    startLine(form, "define", directive);
    for (const Lexeme& lexeme : head) {
      if (&lexeme != named) write(lexeme);
    }
    writeBody(body, variadic);
  }

  // Just enough for Wave to complain, and a line for it to stumble over: it would miss a directive there.
  void writeMalformedDefinition(LineForm form, const Lexeme& directive, const Lexeme& name) {
    startLine(form, "define", directive);
    write(name);
    result_.text += "(\n";
    writeLine(LineForm::Code, "", directive, {});
  }

  void writeBody(Lexemes body, std::string_view variadic) {
    for (size_t i = 0; i < body.size(); ++i) {
      if (isOptionalComma(body, i, variadic)) {
        write(body[i++], " __VA_OPT__(,)");
      } else if (!variadic.empty() && body[i].text == variadic) {
        write(body[i], "__VA_ARGS__");
      } else if (!variadic.empty() && body[i].text == "...") {
        write(body[i], ". . .");  // Wave would take it for the parameter, even if there is no argument
      } else {
        write(body[i]);
      }
    }
    result_.text += '\n';
  }

  std::string_view source_;
  const std::function<bool(std::string_view)>& hasInclude_;
  PreparedFile result_;
  std::vector<std::vector<size_t>> open_;  // for each open #if, the lines of its conditions
  std::string testedMacro_;                // by an #ifndef on the line before
};

}  // namespace

const PreparedFile::Line* PreparedFile::lineAt(size_t line) const {
  return line >= 1 && line <= lines.size() ? &lines[line - 1] : nullptr;
}

Span PreparedFile::spanAt(size_t line, size_t column) const {
  const Line* found = lineAt(line);
  size_t offset = found != nullptr ? found->offset + std::max<size_t>(column, 1) - 1 : text.size();
  // A quoted argument of a macro may have the place of the blank before it.
  if (offset < text.size() && text[offset] == ' ') ++offset;
  auto place = std::ranges::upper_bound(places, offset, {}, &Place::offset);
  if (place != places.begin() && (found == nullptr || std::prev(place)->offset >= found->offset)) --place;
  return place == places.end() ? Span{file} : Span{file, place->begin, place->end};
}

PreparedFile prepare(FileId file, std::string_view text, const std::function<bool(std::string_view)>& hasInclude) {
  return Preparer(file, text, hasInclude).run();
}

std::string literalReference(Span literal) {
  return fmt::format("\"@{}.{}.{}\"", literal.file.index, literal.begin, literal.end);
}

Span takeLiteralReference(std::string_view& text) {
  Span span;
  for (uint32_t* number : {&span.file.index, &span.begin, &span.end}) {
    const char* end = std::from_chars(text.data() + 1, text.data() + text.size(), *number).ptr;
    text.remove_prefix(end - text.data());
  }
  return span;
}

}  // namespace opc::interop
