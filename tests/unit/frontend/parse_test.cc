#include "frontend/parse.h"

#include <gtest/gtest.h>

#include <random>

#include "frontend/literals.h"
#include "support/limits.h"

namespace opc::syntax {
namespace {

using namespace std::string_literals;

struct Parsed {
  explicit Parsed(std::string text) : file(parseFile(sources, sources.add("test.op", std::move(text)), diagnostics)) {}

  // As a parenthesised list, its operator or form first.
  std::string show(ExprId id) const {
    if (!id) return "none";
    const Expr& expr = file[id];
    if (expr.form == Form::Invalid) return "invalid";
    if (expr.form <= Form::Unknown) return std::string(file.textOf(id));
    constexpr const char* kForms[] = {"paren", "",   "",     "dot",   "call", "key",   "index", "build",  "gen",
                                      "for",   "if", "list", "batch", "bind", "array", "slice", "omitted"};
    const bool isOperator = expr.form == Form::Unary || expr.form == Form::Binary;
    std::string text = "(";
    text += isOperator ? info(expr.op).spelling : kForms[static_cast<int>(expr.form) - static_cast<int>(Form::Paren)];
    for (const ExprId child : file.children(id)) text += " " + show(child);
    return text + ")";
  }

  std::string doc(Span span) const { return span.file ? docText(sources.text(span)) : ""; }

  std::string codes() const {
    std::string names;
    for (const Diagnostic& diagnostic : diagnostics.all())
      names.append(names.empty() ? "" : " ") += diagnostic.code.name;
    return names;
  }

  Sources sources;
  Diagnostics diagnostics;
  File file;
};

std::string tree(const std::string& expression) {
  const Parsed parsed("const c = " + expression);
  return parsed.codes().empty() ? parsed.show(parsed.file.consts.at(0).value) : parsed.codes();
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(Expressions, HaveGosPrecedence) {
  EXPECT_EQ(tree("a || b && c == d + e * f"), "(|| a (&& b (== c (+ d (* e f)))))");
  EXPECT_EQ(tree("a * b + c < d && e || f"), "(|| (&& (< (+ (* a b) c) d) e) f)");
  EXPECT_EQ(tree("a - b - c | d ^ e"), "(^ (| (- (- a b) c) d) e)");
  EXPECT_EQ(tree("1 + a << b &^ c % d >> 2"), "(+ 1 (>> (% (&^ (<< a b) c) d) 2))");
  EXPECT_EQ(tree("T in A | B && x >= 1"), "(&& (in T (| A B)) (>= x 1))");
  EXPECT_EQ(tree("- ^a.b[0](c) * !(d)"), "(* (- (^ (call (index (dot a b) 0) c))) (! (paren d)))");
}

TEST(Expressions, PrefixOperatorsHaveTheirOwnMeaning) {
  const Parsed parsed("const a, b, c = -x, +x, ^x");
  EXPECT_EQ(parsed.file[parsed.file.consts.at(0).value].op, Operator::Neg);
  EXPECT_EQ(parsed.file[parsed.file.consts.at(1).value].op, Operator::Plus);
  EXPECT_EQ(parsed.file[parsed.file.consts.at(2).value].op, Operator::Complement);
}

TEST(Expressions, CallsAndComprehensions) {
  EXPECT_EQ(tree("f(x, eps = 1e-5, axes = {0, 1},)"), "(call f x (key eps 1e-5) (key axes (list 0 1)))");
  EXPECT_EQ(tree("[x[i, j] for i in M, j in N - 1]"), "(build (index x i j) (for i M) (for j (- N 1)))");
  EXPECT_EQ(tree("sum(x\nfor i in M,\nj in N\nif i < j\n)"), "(call sum (gen x (for i M) (for j N) (if (< i j))))");
  EXPECT_EQ(tree("sum(for for in in if if in in for)"), "(call sum (gen for (for in if) (if (in in for))))");
}

TEST(Expressions, SlicesArraysAndClauses) {
  EXPECT_EQ(tree("x[a:b + 1:2, nil]"), "(index x (slice a (+ b 1) 2) nil)");
  EXPECT_EQ(tree("x[::-1, a:]"), "(index x (slice (omitted) (omitted) (- 1)) (slice a (omitted) (omitted)))");
  EXPECT_EQ(tree("[[1], [a, b,]][0]"), "(index (array (array 1) (array a b)) 0)");
  EXPECT_EQ(tree("[x for i in N, j := i if j]"), "(build x (for i N) (bind j i) (if j))");
  EXPECT_EQ(tree("sum(x for ... if if)"), "(call sum (gen x (batch) (if if)))");
  EXPECT_EQ(tree("sum(x for ..., k in K)"), "(call sum (gen x (batch) (for k K)))");
}

TEST(Expressions, AWholeTextIsOneValue) {
  const auto parse = [](const char* text) {
    Sources sources;
    Diagnostics diagnostics;
    const Expression expression = parseExpression(sources, sources.add("", text), diagnostics);
    return std::pair(expression.file[expression.root].form, diagnostics.errorCount());
  };
  EXPECT_EQ(parse("op + 2 // sum\n"), std::pair(Form::Binary, size_t{0}));
  EXPECT_EQ(parse("{1, {?}}"), std::pair(Form::List, size_t{0}));
  for (const char* text : {"", "1 2", "1; 2", "(1", "1)", "1\n2", "\xFF"}) {
    EXPECT_EQ(parse(text), std::pair(Form::Invalid, size_t{1})) << text;
  }
}

TEST(Lines, EndAsInGo) {
  EXPECT_EQ(Parsed("\xEF\xBB\xBF"
                   "const\r\na =\r\n1 +\r\n2 // c\r\nconst b = a /*\n*/ const c = a in\nb")
                .codes(),
            "");
  EXPECT_EQ(Parsed("const a = 1 /* */ const b = 2").codes(), "syntax-error");
  EXPECT_EQ(Parsed("const a = 1 /*\n*/ + 2").codes(), "syntax-error");
  EXPECT_EQ(Parsed("const (a = 1\n; b)").codes(), "syntax-error");
}

TEST(Constants, AGroupRepeatsItsLastValues) {
  const Parsed parsed("const (a, b int8 = iota, 2\nc, _\nd = 3\nop int = 4)");
  const std::vector<Const>& consts = parsed.file.consts;
  ASSERT_EQ(consts.size(), 6U) << parsed.codes();
  EXPECT_EQ(consts[2].value, consts[0].value);
  EXPECT_EQ(consts[3].value, consts[1].value);
  EXPECT_EQ(parsed.show(consts[3].type), "int8");
  EXPECT_TRUE(consts[3].repeats && !consts[4].repeats && !consts[4].type);
  EXPECT_EQ(consts[5].iota, 3U);
}

TEST(Ops, Signature) {
  const Parsed parsed(R"(@grad @tf(key = "v", more = {"a", 1},)
    @stateful op F[A, B Integer, Ts ...any = {int32}](
        ref m, ref pkg.T[..., D@axis, 2 * N@-2], (ref) [N]wide(T) = nil,
        ref ref T[], if T[?],
    ) (in in))");
  ASSERT_EQ(parsed.codes(), "");
  const Op& op = parsed.file.ops.at(0);
  ASSERT_EQ(op.annotations.size(), 3U);
  EXPECT_EQ(parsed.show(op.annotations[1].arguments.at(1)), R"((key more (list "a" 1)))");
  ASSERT_EQ(op.typeParameters.size(), 3U);
  EXPECT_EQ(op.typeParameters[0].set, op.typeParameters[1].set);
  EXPECT_TRUE(op.typeParameters[2].variadic);
  EXPECT_EQ(parsed.show(op.typeParameters[2].defaultType), "(list int32)");

  std::string arguments;
  for (const Argument& argument : op.inputs) {
    arguments += (argument.ref ? "&" : "") + std::string(argument.name.text) + (argument.optional ? "? " : " ");
    arguments += parsed.show(argument.length) + " " + parsed.show(argument.type) + "; ";
  }
  EXPECT_EQ(arguments, "&m none (dot pkg T); &ref none (dot pkg T); ref? N (call wide T); &ref none T; if none T; ");
  const Shape& shape = op.inputs.at(0).shape.value();
  EXPECT_TRUE(shape.batched);
  EXPECT_EQ(parsed.show(shape.dimensions.at(0).axis), "axis");
  EXPECT_EQ(parsed.show(shape.dimensions.at(1).size) + parsed.show(shape.dimensions.at(1).axis), "(* 2 N)(- 2)");
  EXPECT_FALSE(op.inputs.at(2).shape);
  EXPECT_TRUE(op.inputs.at(3).shape.value().dimensions.empty());
  EXPECT_EQ(parsed.show(op.outputs.at(0).type), "in");
}

TEST(Ops, Attributes) {
  const Parsed parsed(R"(op F() {
    attr x []type >= 0 in {a, b} = {}; attr type type in int8 | uint8
    attr in int64 >= -1 = -inf
    attr s shape = ?
    attr t []shape = {
        {2, ?},
        {}, ?
    }
    require in > 0; require true, "why"
  })");
  ASSERT_EQ(parsed.codes(), "");
  std::string shown;
  for (const Attribute& attribute : parsed.file.ops.at(0).attributes) {
    shown += std::string(attribute.name.text) + (attribute.list ? "[]" : "");
    for (const ExprId part : {attribute.type, attribute.minimum, attribute.allowed, attribute.defaultValue}) {
      shown += " " + parsed.show(part);
    }
    shown += "\n";
  }
  EXPECT_EQ(shown,
            "x[] type 0 (list a b) (list)\n"
            "type type none (| int8 uint8) none\n"
            "in int64 (- 1) none (- inf)\n"
            "s shape none none ?\n"
            "t[] shape none none (list (list 2 ?) (list) ?)\n");
  EXPECT_FALSE(parsed.file.ops[0].requirements.at(0).message);
  EXPECT_TRUE(parsed.file.ops[0].requirements.at(1).message);
}

TEST(Statements, AnyWordCanBeSet) {
  const Parsed parsed(
      "op F() { attr = 1; require, if = G(x)\nreturn := if\nelse[i][j] = return\nif if { if = else } }");
  ASSERT_EQ(parsed.codes(), "");
  const Block& body = parsed.file.ops.at(0).body;
  ASSERT_EQ(body.size(), 5U);
  EXPECT_EQ(body[1].targets.size(), 2U);
  EXPECT_EQ(body[2].form, Statement::Form::Bind);
  EXPECT_EQ(parsed.show(body[3].targets.at(0)), "(index (index else i) j)");
  EXPECT_EQ(body[4].branches.at(0).body.at(0).form, Statement::Form::Assign);
}

TEST(Statements, VariablesAndLoops) {
  const Parsed parsed(
      "op F() { var a, var wide(T)[M, N]; var b = 1\nfor for in in { break\ncontinue }\n"
      "break &^= 1; var = 1; continue[0] ||= for }");
  ASSERT_EQ(parsed.codes(), "");
  const Block& body = parsed.file.ops.at(0).body;
  using enum Statement::Form;
  std::vector<Statement::Form> forms;
  for (const Statement& statement : body) forms.push_back(statement.form);
  ASSERT_EQ(forms, (std::vector{Var, Var, For, Update, Assign, Update}));
  EXPECT_EQ(parsed.show(body[0].targets.at(1)) + parsed.show(body[0].type) + parsed.show(body[0].sizes.at(1)),
            "var(call wide T)N");
  EXPECT_EQ(parsed.show(body[1].type) + parsed.show(body[1].values.at(0)), "none1");
  EXPECT_EQ(parsed.show(body[2].targets.at(0)) + parsed.show(body[2].values.at(0)), "forin");
  EXPECT_EQ(body[2].branches.at(0).body.at(0).form, Break);
  EXPECT_EQ(body[2].branches.at(0).body.at(1).form, Continue);
  EXPECT_EQ(body[3].op, Operator::AndNot);
  EXPECT_EQ(body[5].op, Operator::LogicalOr);
}

TEST(Statements, ElseIfIsFlat) {
  const Parsed parsed("func f(n, k int64, x T) T { if a { return 1 } else if b {} else { return 3 } }");
  ASSERT_EQ(parsed.codes(), "");
  const Func& func = parsed.file.funcs.at(0);
  EXPECT_EQ(func.parameters.size(), 3U);
  const std::vector<Branch>& branches = func.body.at(0).branches;
  ASSERT_EQ(branches.size(), 3U);
  EXPECT_EQ(parsed.show(branches[1].condition) + parsed.show(branches[2].condition), "bnone");
  EXPECT_EQ(parsed.sources.text(func.body[0].span), "if a { return 1 } else if b {} else { return 3 }");
}

TEST(Docs, AreTheCommentsDirectlyAbove) {
  const Parsed parsed(R"(// Licence.

// The package.
package p // not a doc
const a = 1
// The group.
const (
    b = 1
    // Only c.
    c
    d
)
// The op.
//
//   indented
// opc: allow something
@grad
op F[
    // A type.
    T any,
](
    // Both.
    x, y T,
    // Only z.
    ref z,
    // Only w.
    w T,
) {
    /* An attribute. */
    attr n int64
}
@grad
// Between.
op G())");
  const File& file = parsed.file;
  const Op& op = file.ops.at(0);
  std::string docs;
  for (const Span doc : {file.doc, file.consts.at(0).doc, file.consts.at(1).doc, file.consts.at(2).doc,
                         file.consts.at(3).doc, op.doc, op.typeParameters.at(0).doc, op.inputs.at(1).doc,
                         op.inputs.at(2).doc, op.inputs.at(3).doc, op.attributes.at(0).doc, file.ops.at(1).doc}) {
    docs += parsed.doc(doc) + "|";
  }
  EXPECT_EQ(docs,
            "The package.||The group.|Only c.||The op.\n\n  indented|A type.|Both.|Only z.|Only w.|An attribute.|"
            "Between.|");
}

TEST(Literals, Decode) {
  EXPECT_EQ(decodeString(R"("a\n\"\\\000\xff\u00e9\U0001F600")"), "a\n\"\\\0\xffé😀"s);
  EXPECT_EQ(decodeString("`a\\n\r\nb`"), "a\\n\nb");
  EXPECT_EQ(decodeRune("'世'"), 0x4E16U);
  EXPECT_EQ(decodeRune(R"('\377')"), 255U);
  EXPECT_EQ(decodeRune(R"('\'')"), 39U);
  EXPECT_EQ(docText("//\r\n\t// a */ b // c \r\n//\tx\n//"), "\na */ b // c \n\tx\n");
  EXPECT_TRUE(isIdentifier("_größe٣"));
  for (const char* text : {"", "1a", "٣a", "a-b", "a\xFF", "a×", "e\u0301"}) EXPECT_FALSE(isIdentifier(text)) << text;
}

TEST(Encoding, FaultsAreNamedAndPlaced) {
  const auto fault = [](std::string text) {
    const Parsed parsed(std::move(text));
    EXPECT_EQ(parsed.codes(), "bad-encoding");
    const Diagnostic& diagnostic = parsed.diagnostics.all().at(0);
    return std::to_string(diagnostic.span.begin) + ": " + diagnostic.message;
  };
  EXPECT_EQ(fault("// caf\xE9\n// \xE9"), "6: invalid UTF-8: byte 0xE9");
  EXPECT_EQ(fault("const a = \"\0\""s), "11: the file holds a NUL byte");
  EXPECT_EQ(fault("\xFF\xFE/\0/\0"s), "0: the file is UTF-16, not UTF-8");
  EXPECT_EQ(fault("\0/\0/"s), "0: the file is UTF-16, not UTF-8");
  EXPECT_EQ(fault("// a\rconst a = 1\r"), "4: lines end in a carriage return alone");
}

TEST(Recovery, KeepsNames) {
  const Parsed parsed("const a, b = (1\ntype S = |\nfunc f(x) T {}\nop F(x T {\ny = }\nop G()");
  const File& file = parsed.file;
  EXPECT_EQ(parsed.diagnostics.errorCount(), 5U);
  EXPECT_EQ(parsed.show(file.consts.at(1).value) + parsed.show(file.types.at(0).set), "invalidinvalid");
  EXPECT_TRUE(file.funcs.at(0).broken && file.ops.at(0).broken && !file.ops.at(1).broken);
  EXPECT_EQ(file.ops[0].name.text, "F");
  EXPECT_FALSE(file.lostDeclarations);
  for (const char* text :
       {"cnst a = 1", "op (x T)", "const a = `\nconst b = 1", "const a = (1; const b = 2", "import a"}) {
    EXPECT_TRUE(Parsed(text).file.lostDeclarations) << text;
  }
}

TEST(Recovery, ALineOfTextGetsOneMessage) {
  EXPECT_EQ(Parsed("op F() { y = f(a }, b) + 1 }").codes(), "syntax-error");
  EXPECT_EQ(Parsed(repeated("const a = *;", 50)).codes(), "syntax-error");
}

TEST(Recovery, GivesUpAfterAHundredErrors) {
  const Parsed parsed(repeated("const a = *\n", 1000));
  EXPECT_EQ(parsed.diagnostics.errorCount(), 100U);
  EXPECT_TRUE(parsed.file.lostDeclarations);
}

TEST(Recovery, EndsOnAnyTokensWithSpansInTheFile) {
  constexpr const char* kWords[] = {"op", "func", "const", "type", "if", "else", "attr", "ref", "for", "in", "return",
                                    "a",  "F",    "1",     "\"",   "(",  ")",    "[",    "]",   "{",   "}",  "\n",
                                    "\n", ",",    ";",     "=",    ":=", "+",    "@",    "?",   "...", ".",  "é"};
  constexpr const char* kStarts[] = {"", "const (", "op F(", "op F() {\n", "func f() T { if a {"};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string text = kStarts[round % std::size(kStarts)];
    for (size_t words = random() % 24; words > 0; --words) text.append(kWords[random() % std::size(kWords)]) += ' ';
    const Parsed parsed(text);
    for (const Diagnostic& diagnostic : parsed.diagnostics.all()) {
      ASSERT_TRUE(diagnostic.span.begin <= diagnostic.span.end && diagnostic.span.end <= text.size()) << text;
    }
    ASSERT_LT(parsed.diagnostics.errorCount(), 30U) << text;
    ASSERT_TRUE(!parsed.file.lostDeclarations || parsed.diagnostics.errorCount() > 0) << text;
  }
}

TEST(Limits, NestingStopsPastTheLimit) {
  struct Nest {
    const char *start, *open, *middle, *close;
  };
  for (const Nest& nest :
       {Nest{"const c = ", "(", "1", ")"}, Nest{"const c = ", "f(", "1", ")"}, Nest{"const c = ", "1 + x[", "1", "]"},
        Nest{"const c = ", "- ", "1", ""}, Nest{"const c = ", "", "a", ".b"}, Nest{"const c = ", "", "f", "()"},
        Nest{"op F() ", "{ if a ", "{}", "}"}}) {
    const auto nested = [&](int depth) {
      depth -= nest.middle[0] == '{' ? 1 : 0;
      return nest.start + repeated(nest.open, depth) + nest.middle + repeated(nest.close, depth);
    };
    EXPECT_EQ(Parsed(nested(Limits::kNesting)).codes(), "") << nest.open << nest.close;
    for (const int depth : {Limits::kNesting + 1, 30'000}) {
      const Parsed parsed(nested(depth));
      EXPECT_EQ(parsed.codes(), "limit-exceeded") << nest.open << nest.close;
      EXPECT_TRUE(parsed.file.lostDeclarations);
    }
  }
  EXPECT_EQ(tree(repeated("(", 20) + "a" + repeated(repeated(".b", 20) + ")", 20)), "limit-exceeded");
}

TEST(Limits, FlatChainsHaveNone) {
  constexpr int kLong = 50'000;
  const Parsed chain("const c = 1" + repeated(" + -(1)", kLong));
  EXPECT_EQ(chain.codes(), "");
  const Parsed branches("op F() { if a {}" + repeated(" else if a {}", kLong) + "}");
  EXPECT_EQ(branches.file.ops.at(0).body.at(0).branches.size(), kLong + 1U);
}

}  // namespace
}  // namespace opc::syntax
