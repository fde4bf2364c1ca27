#include "lower/graph.h"

#include <fmt/format.h>

namespace opc::lower {
namespace {

std::string list(const std::vector<TermId>& ids) {
  std::string text;
  for (TermId id : ids) text += (text.empty() ? "" : ", ") + (id ? fmt::format("${}", id.index) : "?");
  return text;
}

std::string heading(const Graph& graph, const Term& term) {
  // clang-format off
  switch (term.form) {
    case TermForm::Constant: return fmt::format("constant {:#x}", term.bits.real);
    case TermForm::Input: return fmt::format("input {}", term.number);
    case TermForm::Attribute: return fmt::format("attribute {}", term.number);
    case TermForm::Size: return fmt::format("size {}", term.number);
    case TermForm::Index: return "index";
    case TermForm::Apply: return std::string(info(term.op).spelling);
    case TermForm::Select: return "select";
    case TermForm::Convert: return "convert";
    case TermForm::Fit: return "fit";
    case TermForm::Bitcast: return "bitcast";
    case TermForm::Subscript: return "subscript";
    case TermForm::Build: return "build";
    case TermForm::Reduce: return fmt::format("reduce {}", info(term.reduction).spelling);
    case TermForm::Require: return fmt::format("require \"{}\"", graph.messages[term.number]);
    case TermForm::Provided: return "provided";
    case TermForm::Extent: return "extent";
    case TermForm::Scatter: return "scatter";
    case TermForm::Part: return fmt::format("part with {} indices", term.number);
  }
  // clang-format on
  return {};
}

}  // namespace

bool hasBatch(const Graph& graph, const Signature& signature) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (graph.tensors[i].present && isBatched(signature.inputs[i])) return true;
  }
  return false;
}

std::string escapeBraces(std::string_view text) {
  std::string escaped;
  for (char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

std::string print(const Graph& graph) {
  std::string text;
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    const Term& term = graph.terms[id];
    text += fmt::format("  ${} {}[{}] = {} {}{}{}\n", id.index, name(term.kind), list(term.shape), heading(graph, term),
                        list(term.operands), term.name.empty() ? "" : "  // ", term.name);
  }
  text += fmt::format("  requires {}\n", list(graph.requirements));
  for (const Graph::Assignment& assignment : graph.assignments) {
    text += fmt::format("  tensor {}[{}] = {}{}\n", assignment.tensor, list(assignment.indices),
                        list({assignment.value}), assignment.guard ? " if " + list({assignment.guard}) : "");
  }
  return text;
}

}  // namespace opc::lower
