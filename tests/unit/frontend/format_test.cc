#include "frontend/format.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "diagnostics/allow.h"
#include "frontend/lexer.h"
#include "frontend/literals.h"
#include "frontend/parse.h"
#include "support/files.h"

namespace opc::syntax {
namespace {

using Texts = std::vector<std::string>;

std::optional<std::string> formatted(std::string text) {
  Sources sources;
  Diagnostics diagnostics;
  return formatFile(sources, sources.add("test.op", std::move(text)), diagnostics);
}

// Each input, and what it becomes.
const std::pair<std::string, std::string> kLayouts[] = {
    {"", ""},
    {" \n\t\n", ""},
    {"\n\n  // alone \t", "// alone\n"},
    {"\xEF\xBB\xBF\tconst é=`a \r\nb` // ü \r\n/* x\t\r\n\ty */\r\n", "const é = `a \nb`  // ü\n/* x\n\ty */\n"},
    {"package  p;import\"a.op\";type S=A|B", "package p; import \"a.op\"; type S = A | B\n"},
    {"const a,b=- -1- + +2,^ ^1&^- +x . y", "const a, b = - -1 - + +2, ^^1 &^ -+x.y\n"},
    {"const a=1 . max< - 1||! f (1 , k=2 ,) [ 0 ]", "const a = 1 .max < -1 || !f(1, k = 2,)[0]\n"},
    {"const( a(int8)=iota ;b ; )\nconst ( )", "const (a (int8) = iota; b;)\nconst ()\n"},
    {"const(a=iota\n\n\n// b\nb)", "const (\n    a = iota\n\n    // b\n    b\n)\n"},
    {"assert(a),\"b\"\nassert- 1<0", "assert (a), \"b\"\nassert -1 < 0\n"},
    {"func f [T A|B] (a,b T,c(T))(T){if(a){return- a}else if!b{}else{return[a for i in(2)]}}",
     "func f[T A | B](a, b T, c (T)) (T) { if (a) { return -a } else if !b {} else { return [a for i in (2)] } }\n"},
    {"@ grad@tf (a={ 1,{ } },b=?)op F[Ts... any={A}](xs[N] T [ ? ],ref(ref),in wide (T) [... ,D @ - 1]=nil)()",
     "@grad @tf(a = {1, {}}, b = ?) op F[Ts ...any = {A}](xs [N]T[?], ref (ref), in wide(T)[..., D@-1] = nil) ()\n"},
    {"const a=x[ a : b,: , : : - 1,D/2 : ,a:a+4,a+1: :2,:n-1:2]+[ [1 ,2] ] [0]",
     "const a = x[a:b, :, ::-1, D / 2:, a : a + 4, a + 1 :: 2, : n - 1 : 2] + [[1, 2]][0]\n"},
    {"op F(){var a,b(T) [N];var c=1\nfor t in(L){a[t]+=-sum(x for...if c)+sum(j for i in N,j:=i);break}}",
     "op F() {\n    var a, b (T)[N]; var c = 1\n"
     "    for t in (L) { a[t] += -sum(x for ... if c) + sum(j for i in N, j := i); break }\n}\n"},
    {"op F(){attr a[ ] int>=- 1 in{1}={ 2 };attr [i]=1;if=- 1;require(a)}",
     "op F() { attr a []int >= -1 in {1} = {2}; attr[i] = 1; if = -1; require (a) }\n"},
    {"op F(\n\n// a\na T,\n// end\n\n)(\nb T,\n\n){\n\ny=1+\n// two\n2\n// end\n}",
     "op F(\n    // a\n    a T,\n    // end\n\n) (\n    b T,\n) {\n    y = 1 +\n        // two\n        2\n    // "
     "end\n}\n"},
    {"op É(a T,\nb T){if a&&\nb{y=f(\na+\nb,\nc)+f(\nd)}}",
     "op É(a T,\n     b T) {\n    if a &&\n        b {\n        y = f(\n            a +\n                b,\n"
     "            c) + f(\n            d)\n    }\n}\n"},
    {"const é=1//a\nconst bcd=1//b\nconst e=1\nconst f=(//c\n1)//d",
     "const é = 1    //a\nconst bcd = 1  //b\nconst e = 1\nconst f = (  //c\n    1)  //d\n"},
    {"/*a*//*b*/const/*c*/x=f(/*d*/1/*e*/,-/*f*/2/*g*/)/*h*/",
     "/*a*/ /*b*/ const /*c*/ x = f(/*d*/ 1 /*e*/, - /*f*/ 2 /*g*/) /*h*/\n"},
    {"op F(){/*no doc*/attr a int\n}\nop G(){\n/*no doc*/attr a int\n}",
     "op F() { /*no doc*/\n    attr a int\n}\nop G() {\n    /*no doc*/ attr a int\n}\n"},
    {"// opc: allow a\nop F(){y=1\nz=2}//opc: allow b",
     "// opc: allow a\nop F() { y = 1\n    z = 2 }  //opc: allow b\n"},
};

TEST(Format, Layouts) {
  for (const auto& [input, output] : kLayouts) {
    EXPECT_EQ(formatted(input), output) << input;
    EXPECT_EQ(formatted(output), output);
  }
}

TEST(Format, GivesNothingForAFileWithSyntaxErrors) {
  for (const char* text : {"const a = (1", "const a = 1<-1", "/* open", "const a", "\xFF"}) {
    EXPECT_EQ(formatted(text), std::nullopt) << text;
  }
}

std::string repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(Format, OutputGrowsLinearly) {
  constexpr size_t kMany = 2000;
  const std::string chain = repeated("1 + ", kMany);
  for (const std::string& text : {
           "const a = " + repeated("f(1,\n2) + ", kMany) + "1",
           "const a = " + repeated("f(\n2) + ", kMany) + "1",
           "const a = " + chain + "f(1" + repeated(",\n2", kMany) + ")",
           "const a = " + chain + "1 //\n" + repeated("const b = 1 //\n", kMany),
           "op F() {\n" + repeated("a = 1 +\n2; ", kMany) + "}",
       }) {
    EXPECT_LT(formatted(text).value().size(), 10 * text.size()) << text.substr(0, 40);
  }
}

std::string withoutBlanks(std::string_view text) {
  std::string kept(text);
  std::erase_if(kept, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return kept;
}

// All that formatting must keep.
struct Meaning {
  explicit Meaning(const std::string& text) {
    Sources sources;
    Diagnostics diagnostics;
    const File file = parseFile(sources, sources.add("test.op", text), diagnostics);
    EXPECT_EQ(diagnostics.errorCount(), 0) << text;

    const Lexer lexer(file.id, text);
    const Lines lines(text);
    for (Token token = lexer.scan(0);; token = lexer.after(token)) {
      const uint32_t gap = std::max(token.gap, lines.start(1));
      std::string& entry = tokens.emplace_back(withoutBlanks(text.substr(gap, token.begin - gap)) + " ");
      if (token.kind == TokenKind::End) break;
      entry += token.kind == TokenKind::String ? decodeString(lexer.textOf(token)) : std::string(lexer.textOf(token));
      for (const std::string_view code : codesAllowedAt(lines, lines.lineOf(token.begin))) entry.append(" ") += code;
    }

    for (const ExprId child : file.childIds) tree.push_back(withoutBlanks(file.textOf(child)));

    const auto addDoc = [&](Span doc) { docs.push_back(doc.file ? withoutBlanks(docText(sources.text(doc))) : "-"); };
    const auto addDocs = [&](const auto& items) {
      for (const auto& item : items) addDoc(item.doc);
    };
    addDoc(file.doc);
    addDocs(file.consts);
    addDocs(file.types);
    addDocs(file.funcs);
    addDocs(file.ops);
    for (const Op& op : file.ops) {
      addDocs(op.typeParameters);
      addDocs(op.inputs);
      addDocs(op.outputs);
      addDocs(op.attributes);
    }
  }

  Texts tokens;  // each with the comments before it, and the warnings that are allowed at it
  Texts tree;
  Texts docs;
};

// The files of the project that have no syntax errors, and the layouts above.
const Texts& samples() {
  static const Texts texts = [] {
    Texts found;
    for (const char* folder : {"examples", "tests"}) {
      for (const auto& entry :
           std::filesystem::recursive_directory_iterator(OPC_SOURCE_DIR "/" + std::string(folder))) {
        if (entry.path().extension() == ".op") found.push_back(readFile(entry.path()));
      }
    }
    std::erase_if(found, [](const std::string& text) { return !formatted(text); });
    for (const auto& layout : kLayouts) found.push_back(layout.second);
    std::ranges::sort(found);
    return found;
  }();
  return texts;
}

// Rewrites the gaps between tokens at random, in ways that keep the syntax.
class Scrambler {
 public:
  Scrambler(unsigned seed, bool addsLinesAndComments) : random_(seed), addsLinesAndComments_(addsLinesAndComments) {}

  std::string scramble(const std::string& text) {
    const Lexer lexer({}, text);
    std::string scrambled = pick({"", "\xEF\xBB\xBF"}) + pick({"", "\n \n"});
    std::vector<bool> linesCount = {true};  // for the file, and each open bracket
    Token previous;
    for (Token token = lexer.scan(0);; previous = token, token = lexer.after(token)) {
      const std::string gap = text.substr(token.gap, token.begin - token.gap);
      const bool mayBreak = !linesCount.back() || isOpener(previous.kind) || previous.kind == TokenKind::Comma ||
                            previous.kind == TokenKind::Infix || token.kind == TokenKind::RightBrace;
      const bool mayTouch = isOpener(token.kind) || isCloser(token.kind) || isOpener(previous.kind) || gap.empty();
      const bool hasComment = gap.find('/') != std::string::npos;
      if (hasComment) {
        scrambled += " " + rewrite(gap);
      } else if (token.startsLine && addsLinesAndComments_ && mayBreak && random_() % 4 == 0) {
        scrambled += " ";
      } else {
        scrambled += rewrite(gap.substr(0, gap.rfind('\n') + 1));
      }
      if (addsLinesAndComments_ && random_() % 12 == 0) {
        scrambled +=
            !mayBreak && !token.startsLine
                ? " /* within */"
                : pick({"\n", "\n\n\n", " // end\n", "\n// doc\n", "\n// apart\n\n", " /* two\nlines */",
                        "\n/* before */", " // opc: allow a\n", "\n// opc: allow b\n", "\n// opc: allow c\n\n"});
      }
      scrambled += pick({mayTouch ? "" : " ", " ", "\t", "   "}) + std::string(lexer.textOf(token));
      if (token.kind == TokenKind::End) return scrambled;
      if (isOpener(token.kind))
        linesCount.push_back(token.kind == TokenKind::LeftBrace || lexer.textOf(previous) == "const");
      if (isCloser(token.kind)) linesCount.pop_back();
    }
  }

 private:
  std::string pick(const Texts& choices) { return choices[random_() % choices.size()]; }

  std::string rewrite(std::string_view gap) {
    std::string text;
    for (const char c : gap) text += c == '\n' ? pick({"\n", "\r\n", " \t\n"}) : std::string(1, c);
    return text;
  }

  std::mt19937 random_;
  bool addsLinesAndComments_;
};

TEST(Format, BlanksOfTheInputDoNotMatter) {
  ASSERT_GT(samples().size(), 60);
  for (unsigned seed = 0; const std::string& text : samples()) {
    ASSERT_EQ(formatted(Scrambler(++seed, false).scramble(text)), formatted(text)) << "seed " << seed;
  }
}

TEST(Format, KeepsTheMeaningAndIsIdempotent) {
  unsigned seed = 0;
  for (const std::string& sample : samples()) {
    for (int round = 0; round < (sample.size() < 1000 ? 20 : 2); ++round) {
      const std::string text = Scrambler(++seed, true).scramble(sample);
      SCOPED_TRACE(text);
      const std::optional<std::string> once = formatted(text);
      ASSERT_TRUE(once);
      ASSERT_EQ(formatted(*once), once);
      const Meaning before(text);
      const Meaning after(*once);
      ASSERT_EQ(before.tokens, after.tokens);
      ASSERT_EQ(before.tree, after.tree);
      ASSERT_EQ(before.docs, after.docs);
    }
  }
}

}  // namespace
}  // namespace opc::syntax
