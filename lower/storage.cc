#include "lower/storage.h"

#include <algorithm>
#include <optional>
#include <set>

#include "ir/costs.h"

namespace opc::lower {
namespace {

// Stands for the values that a coordinate takes in one loop. Two reads with the same symbols are computed once.
using Symbol = uint64_t;
using Access = std::vector<Symbol>;

bool isSlow(Operator op) { return info(op).cost >= kDivisionCost; }

class Planner {
 public:
  Planner(const Graph& graph, const Domains& domains)
      : terms_(graph.terms), domains_(domains), reads_(terms_.size()), nextSymbol_(terms_.size()) {}

  std::vector<bool> run(const std::vector<Root>& roots) {
    for (TermId id{0}; id.index < terms_.size(); ++id.index) classify(id);
    std::vector<std::optional<Access>> stages;
    for (const Root& root : roots) {
      stages.resize(std::max(stages.size(), root.stage + 1));
      std::optional<Access>& loops = stages[root.stage];
      if (!loops) loops = freshSymbols(root.rank);
      read(root.value, Coordinates<Symbol>({.rank = root.rank}, *loops), domains_[root.value].size() < root.rank);
    }
    for (uint32_t at = terms_.size(); at-- > 0;) readOperands({at});

    stored_.resize(terms_.size());
    for (TermId id{0}; id.index < terms_.size(); ++id.index) {
      stored_[id.index] = shouldStore(id);
    }
    return std::move(stored_);
  }

 private:
  struct Reads {
    bool indexing = false;   // an integer or boolean made of Indexes and uniform values
    bool injective = false;  // it differs for each value of its one Index
    std::optional<Access> access;
    bool repeated = false;
  };

  bool shouldStore(TermId id) const {
    const Term& term = terms_[id];
    if (isResident(term) || term.form == TermForm::Blank) return false;
    if (takesRow(term)) return true;
    if (term.form == TermForm::Scatter || term.form == TermForm::Part) return term.form == TermForm::Scatter;
    return reads_[id.index].repeated && canStore(id) && (term.kept || isCostly(id));
  }

  void classify(TermId id) {
    const Term& term = terms_[id];
    Reads& reads = reads_[id.index];
    std::vector<TermId> varying;
    for (TermId operand : term.operands) {
      if (domains_[operand].size() > 0) varying.push_back(operand);
    }
    reads.indexing = is(term.kind, kInteger | kBoolean) && term.form != TermForm::Input &&
                     term.form != TermForm::Reduce && !isResident(term) && !takesRow(term) &&
                     std::all_of(varying.begin(), varying.end(), [&](TermId v) { return reads_[v.index].indexing; });
    const bool affine = term.form == TermForm::Apply && (term.op == Operator::Add || term.op == Operator::Sub ||
                                                         term.op == Operator::Mul || term.op == Operator::Neg);
    const bool keeps = affine || term.form == TermForm::Convert || term.form == TermForm::Fit;
    reads.injective =
        term.form == TermForm::Index || (keeps && varying.size() == 1 && reads_[varying[0].index].injective);
  }

  Access freshSymbols(size_t count) {
    Access symbols(count);
    for (Symbol& symbol : symbols) symbol = nextSymbol_++;
    return symbols;
  }

  void read(TermId id, const Coordinates<Symbol>& position, bool repeatedly) {
    Reads& reads = reads_[id.index];
    Access access = position.coordinatesOf(domains_[id]);
    if (!access.empty() && (repeatedly || (reads.access && *reads.access != access))) reads.repeated = true;
    reads.access = std::move(access);
  }

  void readOperands(TermId id) {
    const Term& term = terms_[id];
    const Reads& reads = reads_[id.index];
    if (!reads.access) return;
    if (isResident(term) || term.form == TermForm::Loop) return readForStatement(id);
    size_t loops = domains_[id].size();
    const bool hasOwnLoops = reads.repeated || term.form == TermForm::Scatter || takesRow(term);
    Coordinates<Symbol> position(domains_[id], hasOwnLoops ? freshSymbols(loops) : *reads.access);
    if (term.form == TermForm::Build) position.bindAxes(boundIndexes(term));
    if (term.form == TermForm::Reduce || term.form == TermForm::Part) {
      for (TermId index : boundIndexes(term)) position.bind(index, nextSymbol_++);
      loops += boundIndexes(term).size();
    }
    const size_t first = term.form == TermForm::Subscript ? 1 : 0;
    for (TermId operand : std::span(term.operands).subspan(first))
      read(operand, position, domains_[operand].size() < loops || isOutside(operand, domains_[id].step()));
    if (term.form == TermForm::Subscript) readArray(id, position);
  }

  // Whether the term is the same in each step of the loop, so that reading it there repeats it.
  bool isOutside(TermId id, TermId step) const { return domains_[id].step() != step; }

  // What a Store or a Loop takes is read once, however its results are.
  void readForStatement(TermId id) {
    const Term& term = terms_[id];
    const TermId step = term.form == TermForm::Loop ? term.operands[0] : domains_[id].step();
    for (const TermId operand : term.operands) {
      const Domain& domain = domains_[operand];
      const bool isSpread =
          term.form == TermForm::Store && operand == term.operands[2] && domain.free.size() < boundIndexes(term).size();
      read(operand, Coordinates<Symbol>(domain, freshSymbols(domain.size())),
           isSpread || (term.form != TermForm::Carried && isOutside(operand, step)));
    }
  }

  void readArray(TermId id, Coordinates<Symbol>& position) {
    const std::vector<TermId>& operands = terms_[id].operands;
    std::vector<TermId> lost = domains_[id].free;  // Indexes whose steps may read one element, as i in x[i / 2]
    for (TermId index : domains_[operands[0]].free) std::erase(lost, index);
    Access leading;
    for (TermId index : std::span(operands).subspan(1)) {
      leading.push_back(terms_[index].form == TermForm::Index ? position.valueOf(index) : index.index);
      if (reads_[index.index].injective) std::erase(lost, domains_[index].free.back());
    }
    position.axes.insert(position.axes.begin(), leading.begin(), leading.end());
    // In sum(e[t] * v[t] for t in n), e[t] is needed for each column. If n is data it cannot be stored, but e may be.
    const auto isData = [&](TermId size) { return !domains_[size].uniform; };
    const bool handsOn =
        reads_[id.index].repeated && !canStore(id) && std::ranges::any_of(terms_[operands[0]].shape, isData);
    const bool inEachStep = isOutside(operands[0], domains_[id].step());
    read(operands[0], position, handsOn || inEachStep || (!lost.empty() && !terms_[id].reshapes));
  }

  double ownCost(TermId id) const {
    const Term& term = terms_[id];
    if (term.form == TermForm::Subscript || term.form == TermForm::Build || term.form == TermForm::Provided) return 0;
    if (reads_[id.index].indexing) return cost::kIndexing;
    if (term.form == TermForm::Convert && is(term.kind, kNarrow)) return cost::kNarrowing;
    return term.form == TermForm::Reduce || (term.form == TermForm::Apply && isSlow(term.op)) ? cost::kWorthStoring : 1;
  }

  // Whether computing one element costs more than storing it. A term outside all loops is computed once, so it is free.
  bool isCostly(TermId root) const {
    constexpr size_t kMostTerms = 256;
    std::set<std::pair<TermId, size_t>> seen;  // each with a number for the subscript that it is under
    double total = 0;
    for (std::vector<std::pair<TermId, size_t>> pending = {{root, 0}}; !pending.empty();) {
      const auto [id, under] = pending.back();
      pending.pop_back();
      if (domains_[id].size() == 0 || !seen.emplace(id, under).second) continue;
      const Term& term = terms_[id];
      const bool loaded = stored_[id.index] || isResident(term);
      total += loaded ? 1 : ownCost(id);
      if (total > cost::kWorthStoring || seen.size() > kMostTerms) return true;
      if (loaded || term.form == TermForm::Index) continue;
      const auto isIndex = [&](TermId operand) { return terms_[operand].form == TermForm::Index; };
      const bool moves =
          term.form == TermForm::Subscript && !std::all_of(term.operands.begin() + 1, term.operands.end(), isIndex);
      for (TermId operand : term.operands)
        pending.emplace_back(operand, moves && operand == term.operands[0] ? seen.size() : under);
    }
    return false;
  }

  bool canStore(TermId id) const {
    const auto bounded = [&](TermId size) { return domains_.isBounded(size); };
    const std::vector<TermId>& free = domains_[id].free;
    return std::all_of(terms_[id].shape.begin(), terms_[id].shape.end(), bounded) &&
           std::all_of(free.begin(), free.end(), [&](TermId index) { return bounded(terms_[index].operands[0]); });
  }

  const Store<Term>& terms_;
  const Domains& domains_;
  std::vector<Reads> reads_;
  std::vector<bool> stored_;
  Symbol nextSymbol_;  // lower ones stand for the index expression with that id
};

}  // namespace

std::vector<bool> chooseStorage(const Graph& graph, const Domains& domains, const std::vector<Root>& roots) {
  return Planner(graph, domains).run(roots);
}

}  // namespace opc::lower
