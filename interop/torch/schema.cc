#include "interop/torch/schema.h"

#include <fmt/format.h>

#include <algorithm>

#include "interop/cursor.h"

namespace opc::interop::torch {
namespace {

std::string withSingleBlanks(std::string_view text) {
  std::string line;
  for (const char c : text) {
    if (!isBlank(c) || (!line.empty() && line.back() != ' ')) line += isBlank(c) ? ' ' : c;
  }
  return std::string(withoutTrailingBlanks(line));
}

}  // namespace

std::optional<OpName> leadingName(std::string_view text) {
  TextCursor cursor(text);
  cursor.skipBlanks();
  const auto takeName = [&] {
    return std::string(cursor.takeWhile([](char c) { return isWordCharacter(c) || c == '.'; }));
  };
  OpName name{"", takeName()};
  if (cursor.take("::")) name = {name.name, takeName()};
  return name.name.empty() ? std::nullopt : std::optional(name);
}

std::optional<Edit> markAsWritten(const Schema& schema, const Parameter& tensor) {
  const std::string_view base = schema.text(tensor.baseRange);
  if (!base.starts_with("Tensor") || base.find("->") != std::string_view::npos) return std::nullopt;
  if (base.ends_with(')')) return Edit{tensor.baseRange, fmt::format("{}!)", base.substr(0, base.size() - 1))};
  // The set is named after the argument, unless another is.
  const auto hasSet = [&](const Parameter& each) {
    return each.alias.substr(0, each.alias.find_first_of("!>")) == tensor.name;
  };
  const bool isTaken = std::ranges::any_of(schema.arguments, hasSet) || std::ranges::any_of(schema.results, hasSet);
  return Edit{tensor.baseRange, isTaken ? "Tensor!" : fmt::format("Tensor({}!)", tensor.name)};
}

Diagnostic& correct(Diagnostic& diagnostic, const SpelledText& source, const Edit& edit, std::string_view verb) {
  // Of a long schema, only the edited argument is shown.
  constexpr size_t kLongest = 100;
  const std::string_view text = source.bytes();
  std::string_view before = text.substr(0, edit.range.begin);
  std::string_view after = text.substr(edit.range.end);
  if (text.size() > kLongest) {
    before = before.substr(before.size() - std::min(before.size(), kLongest));
    before.remove_prefix(before.find_last_of(",(") + 1);
    after = after.substr(0, kLongest);
    after = after.substr(0, after.find_first_of(",)"));
  }
  diagnostic.help(fmt::format("{} `{}`", verb, withSingleBlanks(fmt::format("{}{}{}", before, edit.text, after))));
  const Span span = source.span(edit.range.begin, edit.range.end);
  if (span.end - span.begin == edit.range.end - edit.range.begin &&
      edit.text.find_first_of("\"\\\n") == std::string::npos)
    diagnostic.fix = Fix{span, edit.text};
  return diagnostic;
}

}  // namespace opc::interop::torch
