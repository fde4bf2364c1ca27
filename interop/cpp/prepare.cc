#include "interop/cpp/prepare.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

#include "interop/cpp/lexer.h"

namespace opc::interop {
namespace {

using Lexemes = std::span<const Lexeme>;
using LineForm = PreparedFile::LineForm;

// Wave evaluates a condition recursively.
constexpr size_t kLongestCondition = 512;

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

class Preparer {
 public:
  Preparer(FileId file, std::string_view source, const std::function<bool(std::string_view)>& hasInclude)
      : source_(source), hasInclude_(hasInclude) {
    result_.file = file;
  }

  PreparedFile run() && {
    for (CppLexer lexer(source_); !lexer.atEnd();) {
      const std::vector<Lexeme> line = lexer.nextLine();
      if (line.empty()) continue;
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
    // Keeps Wave from seeing the digraphs `<:` and `%:`, and trigraphs.
    const char last = result_.text.empty() ? ' ' : result_.text.back();
    if (lexeme.afterBlank || last == '?' || (text == ":" && (last == '<' || last == '%'))) result_.text += ' ';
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
      writeLine(LineForm::OtherDirective, "include", directive, header ? Lexemes(&*header, 1) : rest);
    } else if (name == "pragma") {
      result_.once = result_.once || hasTextAt(rest, 0, "once");
    } else if ((name == "define" || name == "undef") && isWordAt(rest, 0) && !isRegistrationMacro(rest[0].text)) {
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
    if (isRegistrationMacro(macro)) {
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
    if (rest.empty() || rest.size() > kLongestCondition) {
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
    startLine(registers ? LineForm::RegisteringDefinition : LineForm::OtherDirective, "define", directive);
    size_t body = 1;
    std::string_view variadic;
    if (hasTextAt(definition, 1, "(") && !definition[1].afterBlank) {
      while (body < definition.size() && definition[body - 1].text != ")") ++body;
      if (body >= 4 && definition[body - 2].text == "...") {
        variadic = isWordAt(definition, body - 3) ? std::string_view(definition[body - 3].text) : "__VA_ARGS__";
      }
    }
    for (const Lexeme& lexeme : definition.first(body)) {
      if (variadic.empty() || lexeme.text != variadic) write(lexeme);
    }
    writeBody(definition.subspan(body), variadic);
  }

  void writeBody(Lexemes body, std::string_view variadic) {
    for (size_t i = 0; i < body.size(); ++i) {
      if (!variadic.empty() && body[i].text == "," && hasTextAt(body, i + 1, "##") &&
          hasTextAt(body, i + 2, variadic)) {
        write(body[i++], " __VA_OPT__(,)");
      } else if (!variadic.empty() && body[i].text == variadic) {
        write(body[i], "__VA_ARGS__");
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

bool isOpMacro(std::string_view word) { return word == "REGISTER_OP" || word == "REGISTER_SYSTEM_OP"; }

bool isKernelMacro(std::string_view word) {
  return word == "REGISTER_KERNEL_BUILDER" || word == "REGISTER_SYSTEM_KERNEL_BUILDER";
}

}  // namespace opc::interop
