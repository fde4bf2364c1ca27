#include "frontend/format_spacing.h"

#include <algorithm>

#include "frontend/token_cursor.h"

namespace opc::syntax {
namespace {

using Kind = TokenKind;

void markVariables(const File& file, const Block& block, std::vector<bool>& begins) {
  for (const Statement& statement : block) {
    if (statement.form == Statement::Form::Var) begins[file[statement.targets.back()].begin] = true;
    for (const Branch& branch : statement.branches) markVariables(file, branch.body, begins);
  }
}

// Where the names begin that a type follows. Tokens alone cannot tell `xs [N]T` from an index, or `x (T)` from a call.
std::vector<bool> findTypedNames(const File& file) {
  std::vector<bool> begins(file.text.size() + 1);
  const auto mark = [&](const auto& items) {
    for (const auto& item : items) begins[item.name.span.begin] = true;
  };
  mark(file.consts);
  for (const Func& func : file.funcs) {
    mark(func.typeParameters);
    mark(func.parameters);
    markVariables(file, func.body, begins);
  }
  for (const Op& op : file.ops) {
    mark(op.typeParameters);
    mark(op.inputs);
    mark(op.outputs);
    mark(op.attributes);
    markVariables(file, op.body, begins);
  }
  return begins;
}

// Where the parts of slices begin and end that a space keeps from their colons. As in Go, that is where a slice has
// several parts and one has an infix operator: `x[at : at + 4]`, but `x[a:b]` and `x[D / 2:]`.
std::vector<bool> findSpacedBounds(const File& file) {
  std::vector<bool> edges(file.text.size() + 1);
  for (ExprId expr{0}; expr.index < file.exprs.size(); ++expr.index) {
    if (file[expr].form != Form::Slice) continue;
    const std::span<const ExprId> parts = file.children(expr);
    const auto count = [&](Form form) {
      return std::ranges::count(parts, form, [&](ExprId part) { return file[part].form; });
    };
    if (count(Form::Omitted) > 1 || count(Form::Binary) == 0) continue;
    for (const ExprId part : parts) {
      if (file[part].form != Form::Omitted) edges[file[part].begin] = edges[file[part].end] = true;
    }
  }
  return edges;
}

class Spacer {
 public:
  explicit Spacer(const File& file)
      : lexer_(file.id, file.text),
        cursor_(lexer_),
        typedNames_(findTypedNames(file)),
        spacedBounds_(findSpacedBounds(file)) {}

  std::vector<SpacedToken> run() && {
    for (bool starts = true;; cursor_.advance()) {
      starts = starts || followsAnnotation();
      if (starts) cursor_.startLine(blocks_.empty() ? Container::File : blocks_.back().container, 0);
      if (!cursor_.atLineEnd()) add(starts);
      if (cursor_.at(Kind::End)) return std::move(tokens_);
      starts = cursor_.at(Kind::Semicolon) || tokens_.back().role == Role::OpenBlock;
    }
  }

 private:
  struct OpenBlock {
    Container container;
    size_t opener;
    size_t linesBefore;
  };

  bool followsAnnotation() const {
    return cursor_.first().kind == Kind::At && cursor_.open().empty() && cursor_.previous().kind != Kind::At &&
           (cursor_.at(Kind::At) || cursor_.at(Kind::Name));
  }

  Role role() const {
    const Kind kind = cursor_.current().kind;
    if (kind == Kind::End) return Role::End;
    if (isCloser(kind)) return cursor_.open().empty() ? Role::CloseBlock : Role::CloseBracket;
    if (kind == Kind::LeftBrace && cursor_.open().empty() && cursor_.first().kind != Kind::Attr) return Role::OpenBlock;
    if (isOpener(kind)) return cursor_.previous().kind == Kind::Const ? Role::OpenBlock : Role::OpenBracket;
    if (kind == Kind::Comma || kind == Kind::TrailingComma || kind == Kind::Semicolon) return Role::Separator;
    return kind >= Kind::Sign && kind <= Kind::Define && !cursor_.atPrefixOperator() ? Role::Joiner : Role::Other;
  }

  bool isSpaced(Role role) const {
    const Token& previous = cursor_.previous();
    const Token& token = cursor_.current();
    if (role == Role::Separator || role == Role::CloseBracket) return false;
    if (role == Role::CloseBlock) return token.kind == Kind::RightBrace && previous.kind != Kind::LeftBrace;
    if (role == Role::OpenBlock || afterTypedName_) return true;
    if (token.kind == Kind::Colon) {
      return previous.kind == Kind::Comma || (endsOperand(previous.kind) && spacedBounds_[previous.end]);
    }
    if (previous.kind == Kind::Colon) return spacedBounds_[token.begin];
    if (token.kind == Kind::If) return true;  // also after `for ...`
    // Joined, `- -x` and `1 .max` would be other tokens.
    if (afterPrefix_) return token.kind == Kind::Sign && lexer_.textOf(token) == lexer_.textOf(previous);
    if (token.kind == Kind::Dot) return previous.kind >= Kind::Integer && previous.kind <= Kind::Imaginary;
    if (isOpener(previous.kind)) return previous.kind == Kind::LeftBrace && tokens_.back().role == Role::OpenBlock;
    if (afterLength_ || previous.kind == Kind::Dot || previous.kind == Kind::At || previous.kind == Kind::Ellipsis) {
      return false;
    }
    if (token.kind == Kind::Ellipsis && endsOperand(previous.kind)) return false;  // a run
    if (token.kind == Kind::At) return cursor_.open().empty();
    if (role != Role::OpenBracket || !endsOperand(previous.kind)) return true;
    const bool inHead = cursor_.first().kind == Kind::Op || cursor_.first().kind == Kind::Func;
    return inHead && cursor_.open().empty() && previous.kind == Kind::RightParen;  // the outputs, or the result
  }

  void add(bool startsStatement) {
    const Token& token = cursor_.current();
    SpacedToken spaced{token.gap, token.begin, token.end, role()};
    spaced.spaced = isSpaced(spaced.role);
    spaced.startsLine = token.startsLine;
    spaced.startsStatement = startsStatement;
    tokens_.push_back(spaced);
    lines_ += token.startsLine ? 1 : 0;

    if (spaced.role == Role::OpenBlock) {
      blocks_.push_back(
          {token.kind == Kind::LeftBrace ? Container::Block : Container::Group, tokens_.size() - 1, lines_});
    } else if (spaced.role == Role::CloseBlock) {
      const bool spansLines = lines_ > blocks_.back().linesBefore;
      tokens_[blocks_.back().opener + 1].needsOwnLine = tokens_.back().needsOwnLine = spansLines;
      blocks_.pop_back();
    }

    afterLength_ = spaced.role == Role::CloseBracket && cursor_.open().back().begin == lengthOpener_;
    if (afterTypedName_ && token.kind == Kind::LeftBracket) lengthOpener_ = token.begin;
    afterPrefix_ = cursor_.atPrefixOperator();
    afterTypedName_ = typedNames_[token.begin] || (afterTypedName_ && token.kind == Kind::RightParen);  // as in (ref)
  }

  Lexer lexer_;
  TokenCursor cursor_;
  std::vector<bool> typedNames_;
  std::vector<bool> spacedBounds_;
  std::vector<SpacedToken> tokens_;
  std::vector<OpenBlock> blocks_;
  size_t lines_ = 0;
  std::optional<uint32_t> lengthOpener_;  // of the last `[N]T` or `[]T`
  bool afterLength_ = false;
  bool afterPrefix_ = false;
  bool afterTypedName_ = false;
};

}  // namespace

std::vector<SpacedToken> spaceTokens(const File& file) { return Spacer(file).run(); }

}  // namespace opc::syntax
