// Steps through the grammar's sequences of lines: the file, const groups and blocks.
#include "frontend/parse.h"

#include <fmt/format.h>

#include "diagnostics/codes/source.h"
#include "frontend/const_group.h"
#include "frontend/line_parser.h"
#include "frontend/unicode.h"
#include "support/limits.h"

namespace opc::syntax {
namespace {

using Kind = TokenKind;

class FileParser {
 public:
  FileParser(File& file, uint32_t begin, Diagnostics& diagnostics)
      : file_(file),
        lexer_(file.id, file.text),
        cursor_(lexer_, begin),
        errors_(lexer_, cursor_, diagnostics),
        line_(file, lexer_, cursor_, errors_) {}

  void parseDeclarations() {
    for (cursor_.startLine(Container::File, 0); !cursor_.at(Kind::End); cursor_.startLine(Container::File, 0)) {
      declaration_ = cursor_.current();
      errorsBefore_ = errors_.count();
      declaration();
      if (cursor_.at(Kind::Semicolon)) cursor_.advance();
      if (broken()) skipDebris();
    }
    file_.lostDeclarations |= errors_.skippedDeclaration();
  }

  ExprId parseValue() {
    ExprId value;
    cursor_.startLine(Container::Group, 0);
    const bool parsed = attempt([&] {
      value = line_.value();
      if (cursor_.atLineEnd()) cursor_.advance();
      if (!cursor_.at(Kind::End)) throw Mismatch{"an operator or the end of the expression"};
    });
    return parsed ? value : ExprId{};
  }

 private:
  // Whether `parse` got through its line. If not, the error is reported and the rest of the line skipped.
  template <class Parse>
  bool attempt(Parse parse) {
    try {
      parse();
      return true;
    } catch (const Mismatch& mismatch) {
      errors_.recover(mismatch);
      return false;
    }
  }

  // The same for what must be the whole of its line.
  template <class Parse>
  bool wholeLine(Parse parse) {
    return attempt([&] {
      parse();
      expectEnd();
    });
  }

  bool atEnd(Container container) const {
    return cursor_.at(Kind::Semicolon) || cursor_.at(Kind::End) ||
           (container == Container::Group && cursor_.at(Kind::RightParen)) ||
           (container == Container::Block && cursor_.at(Kind::RightBrace));
  }

  void expectEnd() const {
    if (!atEnd(cursor_.container()) || cursor_.atBrokenLine()) throw Mismatch{"end of line"};
  }

  void expectBlock() const {
    if (!cursor_.at(Kind::LeftBrace)) throw Mismatch{"`{`"};
  }

  // After the closer of a block or a group, the line that it belongs to must end.
  void finishAfterCloser(Container container, int depth) {
    if (unclosed_ || atEnd(container) || (container == Container::File && broken())) return;  // see skipDebris
    cursor_.startLine(container, depth);
    const Token& next = cursor_.current();
    if (leadingKeyword(lexer_.textOf(next), container) == Kind::Name) {
      attempt([] { throw Mismatch{"end of line"}; });
    } else {
      errors_.report(lexer_.spanOf(next), fmt::format("expected end of line, found `{}`", lexer_.textOf(next)));
    }
  }

  bool broken() const { return errors_.count() > errorsBefore_; }
  Identifier identifier(const Token& token) const { return {lexer_.textOf(token), lexer_.spanOf(token)}; }

  // From `first` to where recovery stopped.
  ExprId invalidFrom(const Token& first) {
    return file_.exprs.add({Form::Invalid, {}, first.begin, std::max(first.begin, cursor_.previous().end), 0, 0});
  }

  // The name after the keyword at the cursor, whatever follows it.
  std::optional<Identifier> declaredName() {
    const Token name = lexer_.after(cursor_.current());
    if (name.kind == Kind::Name && !(name.startsLine && looksLikeDeclaration(lexer_, name))) return identifier(name);
    file_.lostDeclarations = true;
    return std::nullopt;
  }

  bool startsDeclaration(const Token& token) const {
    return token.kind == Kind::At || leadingKeyword(lexer_.textOf(token), Container::File) != Kind::Name;
  }

  // A stray or missing bracket leaves the indented rest of a broken declaration behind. It is no new mistake.
  void skipDebris() {
    const auto isDebris = [&](const Token& token) {
      const Kind last = cursor_.previous().kind;
      const bool followsLine = token.startsLine || last == Kind::Semicolon || isCloser(last);
      if (startsDeclaration(token) && followsLine) return false;
      return !token.startsLine || isCloser(token.kind) || lexer_.indentAt(token.begin) > 0;
    };
    for (; !cursor_.at(Kind::End) && isDebris(cursor_.current()); cursor_.advance()) {
      cursor_.startLine(Container::Group, 0);
      file_.lostDeclarations = true;
    }
  }

  void declaration() {
    unclosed_ = false;
    indent_.reset();
    switch (declaration_.kind) {
      case Kind::Package:
        return package();
      case Kind::Import:
        file_.lostDeclarations |= !wholeLine([&] { file_.imports.push_back(line_.importClause()); });
        return;
      case Kind::Const:
        return constants();
      case Kind::Type:
        return type();
      case Kind::Func:
        return func();
      case Kind::At:
      case Kind::Op:
        return op();
      case Kind::Assert:
        if (Assertion assertion; wholeLine([&] { assertion = line_.assertion(); })) {
          file_.assertions.push_back(assertion);
        }
        return;
      default:
        file_.lostDeclarations |= !cursor_.at(Kind::Semicolon);
        attempt([] { throw Mismatch{"a declaration"}; });
    }
  }

  void package() {
    Identifier name;
    if (!wholeLine([&] { name = line_.packageClause(); })) return;
    if (declaration_.gap != 0) {
      errors_.report(lexer_.spanOf(declaration_), "`package` must come first in the file, and only once");
    }
    if (file_.package) return;
    file_.package = name;
    file_.doc = lexer_.docAbove(declaration_);
  }

  void type() {
    const std::optional<Identifier> name = declaredName();
    ExprId set;
    if (!wholeLine([&] { set = line_.typeDeclaration().set; })) set = invalidFrom(declaration_);
    if (name) file_.types.push_back({*name, set, lexer_.docAbove(declaration_)});
  }

  void constants() {
    ConstGroup group(file_, errors_);
    Span doc = lexer_.docAbove(declaration_);
    cursor_.advance();
    if (!cursor_.at(Kind::LeftParen)) return constLine(group, doc);
    const Token opener = cursor_.current();
    cursor_.advance();
    for (; nextLine(opener, Container::Group, 1); doc = {}) {
      const Span own = lexer_.docAbove(cursor_.current());
      constLine(group, own.file ? own : doc);
      if (cursor_.at(Kind::Semicolon)) cursor_.advance();
    }
    finishAfterCloser(Container::File, 0);
  }

  void constLine(ConstGroup& group, Span doc) {
    const Token first = cursor_.current();
    if (const ConstLine* line = nullptr; wholeLine([&] { line = &line_.constLine(); })) return group.add(*line, doc);
    if (first.kind == Kind::Semicolon) return;
    std::vector<Identifier> names;
    Token token = first;
    for (; token.kind == Kind::Name && token.begin < cursor_.current().begin; token = lexer_.after(token)) {
      names.push_back(identifier(token));
      token = lexer_.after(token);
      if (token.kind != Kind::Comma) break;
    }
    if (token.kind == Kind::Name) token = lexer_.after(token);  // the type
    file_.lostDeclarations |= names.empty() || token.kind != Kind::Assign;
    group.addBroken(names, invalidFrom(first), doc);
  }

  // Starts the next line of a group or a block. Returns false once past the closer, or where that is missing.
  bool nextLine(const Token& opener, Container container, int depth) {
    if (unclosed_) return false;
    cursor_.startLine(container, depth);
    const Token& token = cursor_.current();
    if (token.kind == closerOf(opener.kind)) {
      cursor_.advance();
      return false;
    }
    unclosed_ =
        token.kind == Kind::End || (token.startsLine && looksLikeDeclaration(lexer_, token) && isOutdented(token));
    if (unclosed_ && !broken()) errors_.reportUnclosed(opener);
    return !unclosed_;
  }

  bool isOutdented(const Token& token) {
    if (!indent_) indent_ = lexer_.indentAt(declaration_.begin);
    return lexer_.indentAt(token.begin) <= *indent_;
  }

  void func() {
    Func func{.doc = lexer_.docAbove(declaration_)};
    const std::optional<Identifier> name = declaredName();
    const bool sound = attempt([&] {
      line_.funcHead(func);
      expectBlock();
    });
    if (block(func.body, sound, 1)) finishAfterCloser(Container::File, 0);
    if (!name) return;
    func.name = *name;
    func.broken = broken();
    file_.funcs.push_back(std::move(func));
  }

  void op() {
    Op op;
    if (!annotations(op)) return;
    const std::optional<Identifier> name = declaredName();
    const bool sound = attempt([&] {
      line_.opHead(op);
      if (!atEnd(Container::File) || cursor_.atBrokenLine() || braceOnNextLine() || bodyOnNextLine()) expectBlock();
    });
    if (block(op.body, sound, 1, &op)) finishAfterCloser(Container::File, 0);
    if (!name) return;
    op.name = *name;
    op.broken = broken();
    file_.ops.push_back(std::move(op));
  }

  // Reads them and the op's comment. Returns whether an op follows.
  bool annotations(Op& op) {
    for (;; cursor_.startLine(Container::File, 0)) {
      if (const Span doc = lexer_.docAbove(cursor_.current()); doc.file && !op.doc.file) op.doc = doc;
      if (!cursor_.at(Kind::At)) break;
      attempt([&] {
        op.annotations.push_back(line_.annotation());
        if (!cursor_.at(Kind::At) && lexer_.textOf(cursor_.current()) != "op") expectEnd();
      });
      if (cursor_.at(Kind::Semicolon)) cursor_.advance();
    }
    if (cursor_.at(Kind::Op)) return true;
    if (broken()) return false;
    if (cursor_.at(Kind::End) || looksLikeDeclaration(lexer_, cursor_.current())) {
      errors_.report(op.annotations.back().name.span, "an annotation must stand before an `op`");
    } else {
      file_.lostDeclarations = true;
      attempt([] { throw Mismatch{"`op`"}; });
    }
    return false;
  }

  bool braceOnNextLine() const { return cursor_.atLineEnd() && cursor_.upcoming().kind == Kind::LeftBrace; }

  bool bodyOnNextLine() const {
    const Token& next = cursor_.upcoming();
    return cursor_.atLineEnd() && next.kind == Kind::Name && !startsDeclaration(next) &&
           lexer_.indentAt(next.begin) > lexer_.indentAt(cursor_.first().begin);
  }

  // After a head with an error: whether a block follows all the same. If so the cursor is at what stands for its `{`.
  bool findBlock() {
    if (braceOnNextLine()) cursor_.advance();
    return cursor_.at(Kind::LeftBrace) || bodyOnNextLine();
  }

  // Reads the block after a head, if there is one. Only that of `op` may hold attributes, requirements and sizes.
  bool block(Block& body, bool soundHead, int depth, Op* op = nullptr) {
    if (soundHead ? !cursor_.at(Kind::LeftBrace) : !findBlock()) return false;
    Token opener = cursor_.current();
    opener.kind = Kind::LeftBrace;
    cursor_.advance();
    while (nextLine(opener, Container::Block, depth)) {
      member(body, depth, op);
      if (cursor_.at(Kind::Semicolon)) cursor_.advance();
    }
    return true;
  }

  void member(Block& body, int depth, Op* op) {
    const Token first = cursor_.current();
    if (first.kind == Kind::Semicolon) return;
    if (first.kind == Kind::If || first.kind == Kind::Else) return ifStatement(body, depth);
    if (first.kind == Kind::For) return forStatement(body, depth);
    const bool parsed = wholeLine([&] {
      if (first.kind == Kind::Attr) {
        const Attribute attribute = line_.attribute();
        if (op != nullptr) op->attributes.push_back(attribute);
      } else if (first.kind == Kind::Require) {
        const Assertion requirement = line_.requirement();
        if (op != nullptr) op->requirements.push_back(requirement);
      } else if (first.kind == Kind::Size) {
        const SizeMember size = line_.sizeMember();
        if (op != nullptr) op->sizes.push_back(size);
      } else if (first.kind == Kind::Return) {
        body.push_back(line_.returnStatement());
      } else if (first.kind == Kind::Var) {
        body.push_back(line_.variables());
      } else if (first.kind == Kind::Break || first.kind == Kind::Continue) {
        body.push_back(
            {first.kind == Kind::Break ? Statement::Form::Break : Statement::Form::Continue, lexer_.spanOf(first)});
        cursor_.advance();
      } else if (first.kind == Kind::Name) {
        body.push_back(line_.assignment());
      } else {
        throw Mismatch{"a statement"};
      }
    });
    if (parsed && op == nullptr &&
        (first.kind == Kind::Attr || first.kind == Kind::Require || first.kind == Kind::Size)) {
      errors_.report(lexer_.spanOf(first),
                     fmt::format("`{}` must stand directly within the braces of an op", lexer_.textOf(first)));
    }
  }

  void forStatement(Block& body, int depth) {
    Statement statement;
    const bool sound = attempt([&] {
      statement = line_.forHead();
      expectBlock();
    });
    const bool closed = block(statement.branches.emplace_back().body, sound, depth + 1);
    statement.span.end = cursor_.previous().end;
    if (sound) body.push_back(std::move(statement));
    if (closed) finishAfterCloser(Container::Block, depth);
  }

  void ifStatement(Block& body, int depth) {
    Statement statement{Statement::Form::If, lexer_.spanOf(cursor_.current())};
    if (cursor_.at(Kind::Else)) {
      errors_.report(statement.span, "`else` must follow the `}` of an `if` on the same line").help("write `} else {`");
    }
    bool closed = branch(statement.branches.emplace_back(), depth);
    while (closed && !unclosed_ && cursor_.at(Kind::Else)) {
      if (!statement.branches.back().condition && !broken()) {
        errors_.report(lexer_.spanOf(cursor_.current()), "this `if` has had its final `else`");
      }
      closed = branch(statement.branches.emplace_back(), depth);
    }
    statement.span.end = cursor_.previous().end;
    body.push_back(std::move(statement));
    if (closed) finishAfterCloser(Container::Block, depth);
  }

  // At `if`, `else if` or `else`. Returns whether it had a block.
  bool branch(Branch& branch, int depth) {
    cursor_.startLine(Container::Block, depth);
    const bool sound = attempt([&] {
      if (cursor_.at(Kind::Else)) cursor_.advance();
      if (cursor_.at(Kind::If)) branch.condition = line_.ifHead();
      expectBlock();
    });
    return block(branch.body, sound, depth + 1);
  }

  File& file_;
  Lexer lexer_;
  TokenCursor cursor_;
  SyntaxErrors errors_;
  LineParser line_;
  // Of the declaration being read.
  Token declaration_;
  int errorsBefore_ = 0;
  bool unclosed_ = false;  // a closer is missing, so it has ended
  std::optional<uint32_t> indent_;
};

// Runs `parse` on the file from `begin` on, and stops it at a limit.
template <class Parse>
void parseGuarded(File& file, uint32_t begin, Diagnostics& diagnostics, Parse parse) {
  try {
    // A file that cannot be read as text is refused at its start.
    if (begin > 0 || checkEncoding(file.id, file.text, diagnostics)) return parse(FileParser(file, begin, diagnostics));
  } catch (const TooDeep& error) {
    diagnostics.report(error.span, code::kLimitExceeded, fmt::format("nesting is deeper than {}", Limits::kNesting))
        .note("brackets, blocks, prefix operators and chains of calls, indices and selectors count");
  } catch (const GaveUp&) {  // NOLINT(bugprone-empty-catch): the last error says so
  }
  file.lostDeclarations = true;
}

}  // namespace

File parseFile(const Sources& sources, FileId id, Diagnostics& diagnostics) {
  File file{id, sources[id].text};
  parseGuarded(file, 0, diagnostics, [](FileParser parser) { parser.parseDeclarations(); });
  return file;
}

Expression parseExpression(const Sources& sources, FileId id, Diagnostics& diagnostics) {
  return parseExpressionAt(sources, {id, 0, static_cast<uint32_t>(sources[id].text.size())}, diagnostics);
}

Expression parseExpressionAt(const Sources& sources, Span span, Diagnostics& diagnostics) {
  Expression expression{{span.file, sources.text({span.file, 0, span.end})}};
  File& file = expression.file;
  parseGuarded(file, span.begin, diagnostics, [&](FileParser parser) { expression.root = parser.parseValue(); });
  if (!expression.root) expression.root = file.exprs.add({Form::Invalid, {}, span.begin, span.end, 0, 0});
  return expression;
}

}  // namespace opc::syntax
