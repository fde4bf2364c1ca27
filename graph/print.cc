#include "graph/print.h"

#include <fmt/format.h>

namespace opc {
namespace {

std::string list(const TermIds& ids) {
  std::string text;
  for (TermId id : ids) text += (text.empty() ? "" : ", ") + (id ? fmt::format("${}", id.index) : "?");
  return text;
}

std::string heading(const Graph& graph, const Term& term) {
  // clang-format off
  switch (term.form) {
    case TermForm::Constant: return fmt::format("constant {:#x}", term.bits.real);
    case TermForm::Input: return fmt::format("input {}{}", term.number, term.inPlace ? " in place" : "");
    case TermForm::Attribute: return fmt::format("attribute {}", term.number);
    case TermForm::Table: return fmt::format("table of {}", term.table->size());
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
    case TermForm::Scan: return fmt::format("scan {}{}", info(term.reduction).spelling, term.number == kReversed ? " backward" : "");
    case TermForm::Order: return term.number == kReversed ? "order descending" : "order";
    case TermForm::Step: return "step";
    case TermForm::Carried: return fmt::format("carried {}", term.number);
    case TermForm::Loop: return "loop";
    case TermForm::Final: return fmt::format("final {}", term.number);
    case TermForm::Store: return fmt::format("{} with {} indices", term.adds ? "add" : "store", term.number);
    case TermForm::Blank: return "blank";
    case TermForm::Position: return "position";
    case TermForm::Total: return fmt::format("total {}", term.operands.empty() ? "count" : info(term.reduction).spelling);
    case TermForm::Item: return fmt::format("item {}", term.number);
    case TermForm::Join: return term.number == kUncut ? "for each" : fmt::format("join along {}", term.number);
    case TermForm::Cut: return term.number == kUncut ? "uncut" : fmt::format("cut along {}", term.number);
    case TermForm::Call: return fmt::format("call {}", graph.calls[term.number].callee->name);
    case TermForm::Result: return fmt::format("result {}", term.number);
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

std::string print(const Graph& graph) {
  std::string text;
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    const Term& term = graph.terms[id];
    text += fmt::format("  ${} {}[{}] = {} {}{}{}\n", id.index, name(term.kind), list(term.shape), heading(graph, term),
                        list(term.operands), term.name.empty() ? "" : "  // ", term.name);
  }
  for (const Graph::Requirement& each : graph.requirements)
    text += fmt::format("  requires {}\n", list({each.condition}));
  text += fmt::format("  results {}\n", list(graph.results));
  for (const Graph::Tensor& output : graph.outputs) {
    if (output.kept) text += fmt::format("  keeps {}\n", list({output.kept}));
  }
  for (const Graph::Update& update : graph.updates) {
    text += fmt::format("  input {}[{}] = {}{}\n", update.input, list(update.indices), list({update.value}),
                        update.guard ? " if " + list({update.guard}) : "");
  }
  return text;
}

}  // namespace opc
