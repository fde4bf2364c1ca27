#include "lower/guards.h"

#include <algorithm>
#include <optional>

namespace opc::lower {
namespace {

using Guards = std::vector<Guard>;

// The innermost are kept.
constexpr size_t kMostGuards = 8;

std::vector<TermId> reducesOverData(const Graph& graph) {
  std::vector<bool> isData;
  std::vector<TermId> found;
  const auto readsData = [&](TermId id) { return static_cast<bool>(isData[id.index]); };
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    const Term& term = graph.terms[id];
    isData.push_back(term.form == TermForm::Input || std::ranges::any_of(term.operands, readsData));
    if (term.form == TermForm::Reduce && std::ranges::any_of(boundIndexes(term), readsData)) found.push_back(id);
  }
  return found;
}

// What the term asks of its operand at `position` before it counts that operand's value.
std::optional<Guard> guardOf(const Term& term, size_t position) {
  if (term.form == TermForm::Reduce && position == 0) return Guard{term.operands[1], true};
  if (position == 0) return std::nullopt;
  if (term.form == TermForm::Select) return Guard{term.operands[0], position == 1};
  if (term.form == TermForm::Apply && (term.op == Operator::LogicalAnd || term.op == Operator::LogicalOr)) {
    return Guard{term.operands[0], term.op == Operator::LogicalAnd};
  }
  return std::nullopt;
}

// From users to operands: a term keeps the guards that all of its uses have.
class GuardFinder {
 public:
  GuardFinder(const Graph& graph, const Domains& domains)
      : graph_(graph), domains_(domains), guards_(graph.terms.size()) {}

  std::vector<std::optional<Guards>> run() && {
    useRoots();
    for (uint32_t at = graph_.terms.size(); at-- > 0;) {
      const std::optional<Guards>& own = guards_[at];
      if (!own) continue;
      const Term& term = graph_.terms[{at}];
      for (size_t i = 0; i < term.operands.size(); ++i) use(term.operands[i], *own, guardOf(term, i));
      useAll(term.shape);
    }
    return std::move(guards_);
  }

 private:
  void useRoots() {
    useAll(graph_.requirements);
    for (const Graph::Tensor& tensor : graph_.tensors) useAll(tensor.shape);
    for (const Graph::Result& result : graph_.forward) {
      use(result.value);
      useAll(result.shape);
    }
    for (const Graph::Assignment& assignment : graph_.assignments) {
      const Guards guards = assignment.guard ? Guards{{assignment.guard, true}} : Guards{};
      use(assignment.guard);
      use(assignment.value, guards);
      for (TermId index : assignment.indices) use(index, guards);
    }
  }

  void useAll(const std::vector<TermId>& terms) {
    for (TermId id : terms) use(id);
  }

  void use(TermId id, Guards guards = {}, std::optional<Guard> more = {}) {
    if (!id) return;
    if (more && graph_.terms[more->condition].form != TermForm::Constant) guards.push_back(*more);
    std::optional<Guards>& known = guards_[id.index];
    std::erase_if(guards, [&](const Guard& guard) {
      const Domain& condition = domains_[guard.condition];
      if (condition.rank > 0 || !std::ranges::includes(domains_[id].free, condition.free, std::less<>())) return true;
      return known && std::ranges::find(*known, guard) == known->end();
    });
    known = Guards(guards.end() - static_cast<ptrdiff_t>(std::min(guards.size(), kMostGuards)), guards.end());
  }

  const Graph& graph_;
  const Domains& domains_;
  std::vector<std::optional<Guards>> guards_;  // by term; none until it is used
};

}  // namespace

std::unordered_map<TermId, Guards> findLoopGuards(const Graph& graph, const Domains& domains) {
  std::unordered_map<TermId, Guards> found;
  const std::vector<TermId> reduces = reducesOverData(graph);
  if (reduces.empty()) return found;
  std::vector<std::optional<Guards>> all = GuardFinder(graph, domains).run();
  for (TermId id : reduces) {
    if (std::optional<Guards>& guards = all[id.index]) found.emplace(id, std::move(*guards));
  }
  return found;
}

}  // namespace opc::lower
