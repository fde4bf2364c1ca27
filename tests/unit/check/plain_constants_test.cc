// The short way for plain constants must agree with ExprChecker, which alone takes a bare expression or a declared
// type.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>

#include "check/checker.h"
#include "consteval/print.h"

namespace opc::check {
namespace {

// clang-format off
constexpr std::array kOperands = {
    "0", "3", "-7", "'a'", "2.0", "0.1", "1e-60", "16777217", "(1<<63)", "(1<<32)", "int8(-128)", "uint8(200)", "uint(5)",
    "float32(0.1)", "float16(3)", "true", "bool(false)", "\"ab\"", "string(\"c\")", "1i", "pi"};
constexpr std::array kInfixes = {
    "+", "-", "*", "/", "%", "&", "|", "^", "&^", "<<", ">>", "&&", "||", "==", "!=", "<", ">=", "in"};
constexpr std::array kTypes = {
    "int8", "uint8", "uint", "float16", "float32", "float8_e8m0fnu", "bool", "string", "complex64", "qint8"};
// clang-format on

// The kind, the value and the codes that the last `const` of a text has, or else the text as an expression.
std::string outcome(const std::string& text, bool declares) {
  Sources sources;
  Diagnostics diagnostics;
  const Target* target = findTarget("386");
  Checker checker(sources, {&target, 1}, diagnostics);
  const FileId file = sources.add("test.op", text);
  std::optional<Constant> constant;
  if (!declares) {
    constant = checker.evaluate(file);
  } else if (const Package& package = checker.checkFile(file); !package.constants.empty()) {
    constant = package.constants.back();
  }
  std::string result;
  if (diagnostics.errorCount() == 0)
    result = fmt::format("{} {}", name(constant->kind), constant::exactText(constant->value, constant->kind));
  for (const Diagnostic& diagnostic : diagnostics.all()) result += fmt::format(" {}", diagnostic.code.name);
  return result;
}

void expectAlike(const std::string& expression) {
  EXPECT_EQ(outcome("const c = " + expression, true), outcome(expression, false)) << expression;
}

TEST(PlainConstants, FoldAsExpressionsDo) {
  for (const char* a : kOperands) {
    for (const char* function : {"+", "-", "^", "!", "len", "max"}) expectAlike(fmt::format("{}({})", function, a));
    for (const char* type : kTypes) expectAlike(fmt::format("{}({})", type, a));
    for (const char* b : kOperands) {
      for (const char* op : kInfixes) expectAlike(fmt::format("{} {} {}", a, op, b));
      expectAlike(fmt::format("min({}, {})", a, b));
    }
  }
}

TEST(PlainConstants, TakeATypeAsTheyTakeItsAlias) {
  for (const char* a : kOperands) {
    for (const char* type : kTypes) {
      EXPECT_EQ(outcome(fmt::format("const c {} = {}", type, a), true),
                outcome(fmt::format("type T = {}; const c T = {}", type, a), true))
          << type << " = " << a;
    }
  }
}

}  // namespace
}  // namespace opc::check
