#include "driver/eval_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "consteval/fit.h"
#include "consteval/fold.h"
#include "consteval/print.h"
#include "consteval/ulp.h"

namespace opc::driver {
namespace {

using constant::Failure;
using constant::Value;

constexpr std::string_view kExact = "exact";
constexpr int kUlpDigits = 3;

std::string_view reasonOf(Failure failure, const Value& number) {
  if (failure == Failure::Truncated) return number.form() == Value::Form::Complex ? "imaginary" : "fraction";
  return failure == Failure::Undecided ? "undecided" : "overflow";
}

// Adds a real number, or one part of a complex one, to the row's columns.
void addPart(TableRow& row, const Value& exact, const Value& fitted, Kind kind, const Target& target) {
  const auto add = [](std::string& column, const std::string& text) { column += column.empty() ? text : "," + text; };
  const bool isFloat = is(kind, kFloat);
  add(row.stored, isFloat ? constant::shortestText(fitted, kind) : constant::exactText(fitted, kind));
  add(row.bits, fmt::format("0x{:0{}x}", constant::encode(fitted, kind, target).real, (target.bitsOf(kind) + 3) / 4));
  add(row.ulps, isFloat ? constant::decimalText(constant::errorInUlps(exact, fitted, kind), kUlpDigits) : "0");
}

TableRow rowFor(const Value& number, Kind kind, const Target& target) {
  const auto fitted = constant::fit(number, kind, target);
  if (!fitted) return {kind, false, reasonOf(fitted.failure(), number)};
  TableRow row{kind, true, fitted->inexact ? "rounded" : kExact, constant::exactText(fitted->value, kind)};
  if (fitted->underflow) row.status = "underflow";
  for (const Operator part : {Operator::Real, Operator::Imag}) {
    if (part == Operator::Imag && !is(kind, kComplex)) break;
    const auto take = [&](const Value& whole) {
      return *constant::apply(part, {&whole, 1}, Kind::UntypedComplex, target);
    };
    addPart(row, take(number), take(fitted->value), is(kind, kComplex) ? partOf(kind) : kind, target);
  }
  return row;
}

std::vector<std::string_view> narrowest(const std::vector<TableRow>& rows, KindFlags family) {
  std::vector<std::string_view> names;
  int least = 0;
  for (const TableRow& row : rows) {
    if (row.status != kExact || !is(row.kind, family) || is(row.kind, kWordSized | kSmall)) continue;
    if (names.empty() || info(row.kind).bits < least) {
      names.clear();
      least = info(row.kind).bits;
    }
    if (info(row.kind).bits == least) names.push_back(name(row.kind));
  }
  return names;
}

std::string namesOrNone(const std::vector<std::string_view>& names) {
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

using Cells = std::array<std::string, 5>;

std::string aligned(const std::vector<Cells>& lines) {
  std::array<size_t, std::tuple_size_v<Cells>> widths{};
  for (const Cells& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) widths[i] = std::max(widths[i], cells[i].size());
  }
  std::string text;
  for (const Cells& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) text += fmt::format("  {:{}}", cells[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

// A complex kind's imaginary part gets a line of its own, or the table would be twice as wide.
void addLines(std::vector<Cells>& lines, const TableRow& row) {
  Cells first{std::string(name(row.kind)), fmt::format("{}, {}", row.fits ? "yes" : "no", row.status), row.stored,
              row.bits, row.ulps};
  Cells second{"  imaginary"};
  for (size_t i = 2; i < first.size(); ++i) {
    const size_t comma = first[i].find(',');
    if (comma == std::string::npos) continue;
    second[i] = first[i].substr(comma + 1);
    first[i].erase(comma);
  }
  lines.push_back(first);
  if (row.fits && is(row.kind, kComplex) && (second[2] != "0" || second[4] != "0")) lines.push_back(second);
}

}  // namespace

KindTable tabulate(const Value& number, const Target& target) {
  KindTable table;
  for (const KindInfo& row : kindTable()) {
    if (is(row.kind, kNumeric) && !is(row.kind, kUntyped)) table.rows.push_back(rowFor(number, row.kind, target));
  }
  table.narrowestFloats = narrowest(table.rows, kFloat);
  table.narrowestIntegers = narrowest(table.rows, kInteger);
  return table;
}

std::string tableText(const KindTable& table) {
  std::vector<Cells> lines{{"kind", "fits", "stored", "bits", "error in ULPs"}};
  for (const TableRow& row : table.rows) addLines(lines, row);
  return fmt::format("{}  narrowest exact float: {}\n  narrowest exact integer: {}\n", aligned(lines),
                     namesOrNone(table.narrowestFloats), namesOrNone(table.narrowestIntegers));
}

}  // namespace opc::driver
