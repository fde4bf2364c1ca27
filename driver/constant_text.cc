#include "driver/constant_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "consteval/array.h"
#include "consteval/print.h"
#include "support/mapped.h"

namespace opc::driver {
namespace {

using constant::Value;

constexpr size_t kWholeIntegerDigits = 100;
constexpr int kExpansionDigits = 20;

// The value for a person, and what helps to read it, if anything.
std::pair<std::string, std::string> describe(const Value& value, Kind kind) {
  std::string text = constant::longText(value);
  if (is(kind, kString)) return {text, text.ends_with("...") ? fmt::format("{} bytes", value.stringSize()) : ""};
  if (is(kind, kInteger | kQuantized)) {
    std::string whole = constant::exactText(value, kind);
    const size_t digits = whole.size() - (whole.starts_with('-') ? 1 : 0);
    if (digits <= kWholeIntegerDigits) return {whole, ""};
    return {text, fmt::format("{} digits", digits)};
  }
  if (is(kind, kFloat) && !is(kind, kUntyped)) {
    const std::string shortest = constant::shortestText(value, kind);
    return {text, shortest == text ? "" : "shortest " + shortest};
  }
  const bool isFraction = value.form() == Value::Form::Rational && text.find('/') != std::string::npos;
  return {text, isFraction ? constant::decimalText(value, kExpansionDigits) : ""};
}

}  // namespace

std::string constantText(const Value& value, Kind kind) {
  if (const constant::Array* array = constant::asArray(value)) {
    return fmt::format("{}  ({}[{}])", constant::longText(value), name(kind),
                       fmt::join(mapped<int64_t>(array->shape, &constant::Array::Size::count), ", "));
  }
  const auto [text, remark] = describe(value, kind);
  return fmt::format("{}  ({}{}{})", text, name(kind), remark.empty() ? "" : ", ", remark);
}

}  // namespace opc::driver
