#include <gtest/gtest.h>

#include <algorithm>

#include "diagnostics/codes/source.h"
#include "diagnostics/json.h"
#include "diagnostics/text.h"

namespace opc {
namespace {

constexpr Code kError = {"bad", Severity::Error};
constexpr Code kWarning = {"odd", Severity::Warning};

class Render : public testing::Test {
 protected:
  void load(std::string text, std::string path = "a.op") { file_ = sources_.add(std::move(path), std::move(text)); }

  // The first `word` of the file loaded last.
  Span at(std::string_view word) const {
    const auto begin = static_cast<uint32_t>(sources_[file_].text.find(word));
    return {file_, begin, begin + static_cast<uint32_t>(word.size())};
  }

  Diagnostic& report(Span span, Code code = kError) { return diagnostics_.report(span, code, "m"); }
  Report shown(WarningPolicy policy = {}) const { return {sources_, diagnostics_, policy}; }
  // With a line end in front, so that the expected text can start on a line of its own.
  std::string text(WarningPolicy policy = {}) const { return '\n' + renderText(shown(policy), false); }

  std::vector<uint32_t> linesShown(WarningPolicy policy = {}) const {
    const Report all = shown(policy);
    std::vector<uint32_t> lines;
    lines.reserve(all.entries().size());
    for (const Report::Entry entry : all.entries())
      lines.push_back(all.lines(file_).lineOf(entry.diagnostic->span.begin));
    return lines;
  }

 private:
  Sources sources_;
  Diagnostics diagnostics_;
  FileId file_;
};

TEST_F(Render, CaptionNoteAndHelp) {
  load("\n\n\n    y = select(keep, x * scale, -1e9)\n");
  report(at("-1e9")).label("reaches the output y").note("when T = float16\nand more").help("write T.min");
  EXPECT_EQ(text(), R"(
error[bad]: m
  --> a.op:4:33
   |
 4 |     y = select(keep, x * scale, -1e9)
   |                                 ^^^^ reaches the output y
   = note: when T = float16
           and more
   = help: write T.min
)");
}

TEST_F(Render, SecondarySpans) {
  load("other\n", "b.op");
  const Span other = at("other");
  load("first\nbetween\nleft + right\n" + std::string(96, '\n') + "last");
  report(at("+"))
      .label("here")
      .related(other, "elsewhere")
      .related(at("left"), "int8")
      .related(at("right"), "bool")
      .related(at("last"), "below")
      .related(at("first"), "above");
  EXPECT_EQ(text(), R"(
error[bad]: m
   --> a.op:3:6
    |
  1 | first
    | ----- above
  2 | between
  3 | left + right
    | ---- ^ ----- bool
    | |    |
    | |    here
    | int8
...
100 | last
    | ---- below
    |
   ::: b.op:1:1
    |
  1 | other
    | ----- elsewhere
)");
}

TEST_F(Render, NestedAndEqualSpans) {
  load("f(inner) + 1");
  report(at("inner")).label("one").related(at("f(inner)"), "two").related(at("inner"), "three");
  EXPECT_EQ(text(), R"(
error[bad]: m
  --> a.op:1:3
   |
 1 | f(inner) + 1
   | --^^^^^-
   | | |
   | | one
   | | three
   | two
)");
}

TEST_F(Render, SpanOfManyLines) {
  load("y = f(\n  a,\n  b,\n  c,\n  d) + 1\n");
  report(at("f(").through(at("d)"))).label("all this");
  EXPECT_EQ(text(), R"(
error[bad]: m
  --> a.op:1:5
   |
 1 | y = f(
   |     ^^
 2 |   a,
   |   ^^
...
 5 |   d) + 1
   |   ^^ all this
)");
}

TEST_F(Render, CaretsCountCellsAndColumnsCountCharacters) {
  load("\xEF\xBB\xBF\t漢e\u0301\xFF\x1B 字x\r\nnext\r\n");
  report(at("字x"));
  EXPECT_EQ(text(),
            "\nerror[bad]: m\n  --> a.op:1:8\n   |\n"
            " 1 |     漢e\u0301<FF><U+001B> 字x\n"
            "   |                     ^^^\n");
}

TEST_F(Render, EndOfLineAndOfFile) {
  load("ab\r\n");
  const Span end = at("\n");
  report(end);
  report({end.file, end.end, end.end});
  EXPECT_EQ(text(), R"(
error[bad]: m
  --> a.op:1:3
   |
 1 | ab
   |   ^

error[bad]: m
  --> a.op:2:1
   |
 2 |
   | ^

2 errors
)");
}

TEST_F(Render, NoControlCharacterGetsThrough) {
  const std::string nasty = std::string("\x1B[2J\a\r\x7F\xC2\x9B") + '\0';
  load("x" + nasty, nasty);
  Diagnostic& diagnostic = report(at("x")).label(nasty).note(nasty).help(nasty).related(at("["), nasty);
  diagnostic.message = nasty;
  const std::string all = text();
  EXPECT_TRUE(std::all_of(all.begin(), all.end(), [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); })) << all;
}

TEST_F(Render, LongLineIsWindowed) {
  const auto accents = [](int count) {
    std::string run;
    for (int i = 0; i < count; ++i) run += "é";
    return run;
  };
  load(accents(1000) + "X" + accents(1000) + "Y");
  report(at("X")).related(at("Y"), "far");
  const std::string gap = "   | " + std::string(23, ' ');
  EXPECT_EQ(text(), "\nerror[bad]: m\n  --> a.op:1:1001\n   |\n 1 | ..." + accents(20) + "X" + accents(59) + "...\n" +
                        gap + "^\n 1 | ..." + accents(20) + "Y\n" + gap + "- far\n");
}

TEST_F(Render, ManyOnOneLine) {
  constexpr uint32_t kCount = 100'000;
  load(std::string(kCount, 'x'));
  const FileId file = at("x").file;
  for (uint32_t i = 0; i < kCount; ++i) report({file, i, i + 1}, i + 1 < kCount ? kWarning : kError);
  const std::string all = text();
  EXPECT_TRUE(all.ends_with("\n1 error, 99999 warnings (99500 not shown; --format json lists them all)\n"));
  EXPECT_NE(all.find("error[bad]: m\n  --> a.op:1:100000\n"), std::string::npos);
}

TEST(Lines, ColumnsOfLongLines) {
  std::string text;
  std::vector<std::pair<uint32_t, Position>> expected;
  const std::string_view characters[] = {"a", "é", "\xFF", "漢", "😀", "\t", "\xE6"};
  for (uint32_t line = 1; line <= 3; ++line, text += '\n') {
    for (uint32_t column = 1; column <= 700; ++column) {
      expected.push_back({static_cast<uint32_t>(text.size()), {line, column}});
      text += characters[size_t{line} * column % std::size(characters)];
    }
  }
  const Lines lines(text);
  for (const auto& [offset, position] : expected) {
    ASSERT_EQ(lines.positionOf(offset).line, position.line);
    ASSERT_EQ(lines.positionOf(offset).column, position.column);
  }
}

TEST_F(Render, SortedWithoutDuplicates) {
  load("a\nb\nc\n");
  report(at("c"));
  report(at("a"));
  report(at("a")).note("differs");
  load("a\nb\nc\n");  // once imported, once named
  report(at("b"));
  report(at("a"));
  EXPECT_EQ(linesShown(), (std::vector<uint32_t>{1, 1, 2, 3}));
}

TEST_F(Render, Silencing) {
  load(
      "A // opc: allow odd\r\n"
      "B\n"
      "\t# opc: allow other, odd\n"
      "C\n"
      "D // opc: allow oddity\n"
      "E = \"// opc: allow odd\"\n"
      "F // why //opc:allow odd // because\n"
      "G // opc: allow bad\n");
  for (const char* word : {"A", "B", "C", "D", "E", "F"}) report(at(word), kWarning);
  report(at("G"), kError);
  EXPECT_EQ(linesShown(), (std::vector<uint32_t>{2, 5, 6, 8}));
  const std::string silenced[] = {"odd", "bad"};
  EXPECT_EQ(linesShown({true, silenced}), std::vector<uint32_t>{8});
}

TEST_F(Render, WarningAsErrorWithoutSpan) {
  report({}, kWarning).label("caption");
  EXPECT_EQ(text({true}), "\nerror[odd]: m\n   = note: caption\n   = note: -Werror makes this warning an error\n");
}

TEST_F(Render, Json) {
  load("é flaot\n", "\xFF.op");
  report({}, kWarning);
  report(at("flaot")).label("l").note("n").related(at("é"), "r").suggest("flaot", {"float"});
  const JsonField results[] = {{"constants", "[1]"}};
  EXPECT_EQ(renderJson(shown(), results, ""),
            R"({"diagnostics":[{"severity":"error","code":"bad","message":"m",)"
            R"("file":"�.op","line":1,"column":3,"end_line":1,"end_column":8,"label":"l","notes":["n"],)"
            R"("helps":["did you mean `float`?"],)"
            R"("related":[{"message":"r","file":"�.op","line":1,"column":1,"end_line":1,"end_column":2}],)"
            R"("fix":{"replacement":"float","file":"�.op","line":1,"column":3,"end_line":1,"end_column":8}},)"
            R"({"severity":"warning","code":"odd","message":"m",)"
            R"("file":null,"line":null,"column":null,"end_line":null,"end_column":null,)"
            R"("label":"","notes":[],"helps":[],"related":[],"fix":null}],"constants":[1]})"
            "\n");
}

TEST_F(Render, SarifEscapesBracesAndPaths) {
  load("x", "/a b/c:\xFF#.op");
  report(at("x"), code::kLimitExceeded).note("{0}");
  const std::string log = renderSarif(shown(), "");
  EXPECT_NE(log.find(R"("text":"m\nnote: {{0}}")"), std::string::npos) << log;
  EXPECT_NE(log.find(R"("uri":"file:///a%20b/c%3A%FF%23.op")"), std::string::npos) << log;
}

}  // namespace
}  // namespace opc
