// parse.cc steps through the rules for sequences of lines by hand. These tests hold it to the grammar's `file`.
#include <gtest/gtest.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "frontend/parse.h"
#include "frontend/token_cursor.h"
#include "grammar/OpParser.h"

namespace opc::syntax {
namespace {

std::deque<grammar::DirectToken> tokensOf(const Lexer& lexer) {
  using enum TokenKind;
  std::deque<grammar::DirectToken> tokens;
  std::vector<Container> containers = {Container::File};
  TokenCursor cursor(lexer);
  for (cursor.startLine(Container::File, 0); !cursor.at(End);) {
    const TokenKind kind = cursor.current().kind;
    const TokenKind last = cursor.previous().kind;
    const bool outside = cursor.open().empty();
    const bool opens =
        outside && (kind == LeftBrace ? last != Assign && last != In : kind == LeftParen && last == Const);
    if (opens) containers.push_back(kind == LeftBrace ? Container::Block : Container::Group);
    if (outside && isCloser(kind) && containers.size() > 1) containers.pop_back();
    tokens.emplace_back().type = static_cast<size_t>(kind);
    cursor.advance();
    if (opens || (outside && kind == Semicolon)) cursor.startLine(containers.back(), 0);
  }
  tokens.emplace_back().type = antlr4::Token::EOF;
  return tokens;
}

struct WholeStream : grammar::DirectStream {
  explicit WholeStream(const Lexer& lexer) : tokens(tokensOf(lexer)) { current = &tokens.front(); }

  void consume() override {
    previous = current;
    if (next < tokens.size()) current = &tokens[next++];
  }

  std::deque<grammar::DirectToken> tokens;
  size_t next = 1;
};

void expectVerdict(const std::string& text, bool legal) {
  Sources sources;
  Diagnostics diagnostics;
  const FileId file = sources.add("test.op", text);
  parseFile(sources, file, diagnostics);
  EXPECT_EQ(diagnostics.errorCount() == 0, legal) << "parse.cc on\n" << text;

  WholeStream stream(Lexer(file, text));
  grammar::OpParser parser(&stream);
  parser.onError([](antlr4::Parser&) { throw antlr4::ParseCancellationException(); });
  bool accepted = true;
  try {
    parser.file();
  } catch (const antlr4::ParseCancellationException&) {
    accepted = false;
  }
  EXPECT_EQ(accepted, legal) << "the grammar on\n" << text;
}

TEST(Grammar, AcceptsTheSamples) {
  int count = 0;
  for (const char* folder : {"examples", "tests/ops"}) {
    for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(OPC_SOURCE_DIR) / folder)) {
      if (entry.path().extension() != ".op") continue;
      std::ostringstream text;
      text << std::ifstream(entry.path()).rdbuf();
      expectVerdict(text.str(), true);
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

TEST(Grammar, AcceptsEverySequenceOfLines) {
  for (const char* text : {
           "",
           "package p; import \"a.op\"; type S = int8; assert true",
           "const (); const (a = 1); const (a = iota; b;)\nconst (\nc = 1\nd\n)",
           "@a @b(1)\n@c\nop F(); op G() {}; op H() {;;}",
           "op F() { attr a []int64 in {1} = {1}; require true; if a {} else if b { y = 1 } else { ; } }",
           "func f() int8 { a := 1; if a { return 1 }; return 2 }",
           "op F() { var a int8; for i in N { a += 1; if a { break }; continue } }",
       }) {
    expectVerdict(text, true);
  }
}

TEST(Grammar, RejectsWhatTheParserRejects) {
  for (const char* text : {
           "const a = 1; package p",
           "const a = 1 const b = 2",
           "const (a = 1;; b)",
           "@a const c = 1",
           "op F() { y = 1",
           "op F() { if a { attr b int8 } }",
           "op F() { if a {} else {} else {} }",
           "op F() { if a {}\nelse {} }",
           "op F() { for i in N }",
           "op F() { for i in N {} else {} }",
           "func f() int8",
           "func f() int8 { require true }",
       }) {
    expectVerdict(text, false);
  }
}

}  // namespace
}  // namespace opc::syntax
