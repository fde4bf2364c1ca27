#include "frontend/slips.h"

namespace opc::syntax {
namespace {

using enum TokenKind;

struct Advice {
  std::string_view text;
  std::string_view help;
};

constexpr std::string_view kUseSelect = "choose between two values with `select(condition, a, b)`";
constexpr std::string_view kLoop = "a loop reads `for i in N { ... }`, and `break` leaves it early";

// By the token in error.
constexpr Advice kUnexpected[] = {
    {"--", "to subtract or negate a negative value, write `- -`"},
    {"++", "write `x += 1`"},
    {"<-", "`<-` is one token; to compare with a negative value, write `< -`"},
    {"~", "the bitwise complement is `^x`"},
    {"and", "write `&&`"},
    {"or", "write `||`"},
};

// By the first word of a statement.
constexpr Advice kForeignStatements[] = {
    {"while", kLoop},
    {"let", "bind a value with `name := value`"},
    {"const", "in a body, bind a constant with `name := value`"},
    {"assert", "in an op, state a condition with `require`"},
    {"elif", "write `else if`"},
};

template <size_t N>
std::string_view adviceFor(const Advice (&table)[N], std::string_view text) {
  for (const Advice& advice : table) {
    if (advice.text == text) return advice.help;
  }
  return {};
}

class Slip {
 public:
  Slip(const Lexer& lexer, const TokenCursor& cursor)
      : lexer_(lexer),
        cursor_(cursor),
        found_(cursor.current()),
        text_(lexer.textOf(found_)),
        before_(lexer.textOf(cursor.previous())),
        line_(cursor.first().kind) {}

  std::string help() const {
    if (cursor_.container() == Container::Block && line_ == Name) {
      const std::string_view help = adviceFor(kForeignStatements, lexer_.textOf(cursor_.first()));
      if (!help.empty() && cursor_.previous().begin == cursor_.first().begin) return std::string(help);
    }
    if (found_.begin == cursor_.first().begin) return std::string(atLineStart());
    for (const std::string_view help : {adviceFor(kUnexpected, text_), inHead(), inExpression()}) {
      if (!help.empty()) return std::string(help);
    }
    return {};
  }

 private:
  bool within(TokenKind opener) const { return !cursor_.open().empty() && cursor_.open().back().kind == opener; }
  bool touchesPrevious() const { return found_.gap == found_.begin; }

  std::string_view atLineStart() const {
    if (found_.kind == Semicolon) return "the line before it has ended already; remove it";
    const bool isBinding = found_.kind == Name && (lexer_.after(found_).kind == Assign || text_ == "var");
    return cursor_.container() == Container::File && isBinding ? "declare a constant with `const name = value`" : "";
  }

  std::string_view inHead() const {
    const size_t brackets = cursor_.open().size();
    if (cursor_.atLineEnd() && cursor_.upcoming().kind == LeftBrace) {
      return "the line end finishes this line; move the `{` up to it";
    }
    if (found_.kind == Assign && brackets == 0 && (line_ == If || line_ == Require || line_ == Assert)) {
      return "compare with `==`";
    }
    if (found_.kind == Define && (line_ == Const || cursor_.container() == Container::Group)) return "write `=`";
    if (line_ == For && brackets == 0) return found_.kind == Comma ? "a loop has one index; nest two of them" : kLoop;
    if (line_ == Var && found_.kind == Define) return "write `=`";
    if (line_ == Var && found_.kind == LeftBracket) return "the shape follows the type: `var h T[N]`";
    if ((line_ == Attr || line_ == Var) && text_ == ":") return "write the type after the name, without a colon";
    if (line_ != Op && line_ != Func) return {};
    if (text_ == ":") return "write the type after the name, without a colon";
    if (text_ == "-" && brackets == 0) return "write the results after the inputs, without an arrow";
    if (found_.kind == In && brackets == 1 && within(LeftBracket)) return "write the set directly after the name";
    if (found_.kind == Ellipsis && within(LeftBracket)) {
      return before_ == "[" ? "the shape follows the type: `x T[...]`" : "`...` can only be the first dimension";
    }
    const bool namedRef = before_ == "ref" || followsLoneRef();
    if (line_ == Op && namedRef) return "here `ref` is the modifier; an argument of that name is written `(ref)`";
    if (line_ == Op && brackets == 0 && found_.kind == Name) return "outputs are named, in parentheses: `(y T[...])`";
    return {};
  }

  // Whether a group is `ref T`, which has a name and no type, up to the token in error or a shape.
  bool followsLoneRef() const {
    TokenCursor walk = cursor_;
    int sinceRef = -1;  // the tokens of the group after `ref`, those within brackets left out
    for (walk.rewind(); walk.current().begin < found_.begin; walk.advance()) {
      if (walk.open().size() != 1) continue;
      if (walk.at(Ref)) sinceRef = 0;
      if (walk.at(Name) && sinceRef >= 0) ++sinceRef;
    }
    return sinceRef == 1;
  }

  std::string_view inExpression() const {
    const bool afterOperand = endsOperand(cursor_.previous().kind);
    if (text_ == "*" && before_ == "*" && touchesPrevious()) return "write a power as `pow(x, y)`";
    if (found_.kind == Question) {
      return afterOperand ? kUseSelect : "`?` stands only for a whole dimension, or in the default of a shape";
    }
    if (found_.kind == Ellipsis && within(LeftBracket)) {
      return "a body sees one batch element, so leave `...` out; `:` stands for a whole dimension";
    }
    if (found_.kind == If) return kUseSelect;
    if (found_.kind == For) {
      return "a generator is the only argument of its call or stands in `[ ]`; its loops read `for i in M, j in N`";
    }
    if (found_.kind == At && afterOperand && line_ != Op) return "write a matrix product as `dot(a, b)`";
    if (before_ == "not" && cursor_.previous().kind == Name) return "write `!`";
    if (line_ == Attr && before_ == "[" && text_ == "]") return "a list is written in braces: `{}`";
    return {};
  }

  const Lexer& lexer_;
  const TokenCursor& cursor_;
  const Token& found_;
  std::string_view text_;
  std::string_view before_;
  TokenKind line_;
};

}  // namespace

void explainSlip(const Lexer& lexer, const TokenCursor& cursor, Diagnostic& diagnostic) {
  const Token& found = cursor.current();
  if (std::string help = Slip(lexer, cursor).help(); !help.empty()) {
    diagnostic.help(std::move(help));
  } else if (cursor.container() == Container::File && found.kind == Name && found.begin == cursor.first().begin) {
    diagnostic.suggest(lexer.textOf(found), {"const", "type", "func", "op", "assert", "import", "package"});
  }
}

}  // namespace opc::syntax
