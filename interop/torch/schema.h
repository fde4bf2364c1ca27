// The schema of a PyTorch op, as PyTorch 2.10 understands it.
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "interop/cpp/spelled.h"
#include "interop/torch/types.h"

namespace opc::interop::torch {

// The bytes [begin, end) of a schema's text.
struct Range {
  size_t begin = 0;
  size_t end = 0;

  Range through(Range last) const { return {begin, last.end}; }
  std::string_view of(std::string_view text) const { return text.substr(begin, end - begin); }
};

struct Edit {
  Range range;
  std::string text;
};

using Constant = std::variant<std::monostate, bool, int64_t, double, std::complex<double>, std::string>;

struct Default {
  std::vector<Constant> items;   // a list whose items are all equal has one
  std::optional<size_t> length;  // of a list

  friend bool operator==(const Default&, const Default&) = default;
};

// An argument or a result.
struct Parameter {
  std::string name;  // a result may have none
  Type type;
  std::optional<int32_t> size;  // the 2 of int[2]
  std::string alias;            // its marks, in a form that is equal where PyTorch finds them equal
  bool written = false;
  bool keywordOnly = false;
  std::optional<Default> defaultValue;
  Range whole;
  Range typeRange;
  Range baseRange;  // of the word that the type begins with, and of its alias marks
  Range nameRange;
  Range defaultRange;

  // Also if only its elements are, as in Tensor(a!)[](b).
  bool isMarkedWritten() const { return alias.find_first_of("!$") != std::string::npos; }
  bool isOut() const { return written && keywordOnly; }
};

struct OpName {
  std::string space;  // empty if the text names none
  std::string name;   // with its overload: `add.out`

  std::string qualified() const { return space + "::" + name; }
  friend auto operator<=>(const OpName&, const OpName&) = default;
};

struct Schema {
  OpName name;
  bool isOnlyName = false;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
  bool moreArguments = false;  // `...`
  bool moreResults = false;
  std::string signature;  // all after the name, on one line with regular blanks
  SpelledText source;
  Range nameRange;
  Range resultsRange;

  std::string line() const { return name.qualified() + signature; }
  Span span(Range range) const { return source.span(range.begin, range.end); }
  Span span() const { return span(nameRange); }
  std::string_view text(Range range) const { return range.of(source.bytes()); }
};

// The name that a text starts with, whatever follows it.
std::optional<OpName> leadingName(std::string_view text);

// The edit that gives a tensor argument its `!`, if there is a plain one.
std::optional<Edit> markAsWritten(const Schema& schema, const Parameter& tensor);

// Adds a help with the corrected text, and a fix if the source spells the edited part as it is.
Diagnostic& correct(Diagnostic& diagnostic, const SpelledText& source, const Edit& edit,
                    std::string_view verb = "write");

}  // namespace opc::interop::torch
