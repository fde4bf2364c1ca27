#include "lower/storage.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "ir/costs.h"

namespace opc::lower {
namespace {

// Stands for the values that a coordinate takes in one loop. Two reads with the same symbols are computed once.
using Symbol = uint64_t;
using Access = std::vector<Symbol>;

// Of an element that there is no room for. In a chain of stencils they would double at each link.
constexpr size_t kMostRecomputations = 64;

bool isSlow(Operator op) { return info(op).cost >= kDivisionCost; }

bool liesInMemory(const Term& term) { return isResident(term) || takesRow(term) || term.form == TermForm::Scatter; }

// Whether a value at `own` lies outside those of the loops `all` that it lacks, so that they do not repeat it.
bool liesOutside(const Access& own, const Access& all, Symbol firstLoop) {
  if (own.empty() || std::ranges::min(all) < firstLoop) return false;
  const Symbol innermost = std::ranges::max(own);
  return std::ranges::all_of(all, [&](Symbol each) { return each > innermost || std::ranges::count(own, each) > 0; });
}

class Planner {
 public:
  Planner(const Graph& graph, const Domains& domains, const Room* room)
      : graph_(graph),
        terms_(graph.terms),
        domains_(domains),
        room_(room),
        reads_(terms_.size()),
        nextSymbol_(terms_.size()) {
    if (room != nullptr) tooLong_ = findLoopsWithoutRoom(graph, domains, *room);
  }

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
    bool tooLarge = false;   // for the Room
    std::set<Access> accesses;
    bool repeated = false;  // by one access
  };

  bool shouldStore(TermId id) const {
    const Term& term = terms_[id];
    if (isResident(term) || term.form == TermForm::Blank) return false;
    if (takesRow(term)) return true;
    if (term.form == TermForm::Scatter || term.form == TermForm::Part) return term.form == TermForm::Scatter;
    return isKept(id) || (isShared(id) && canStore(id) && isCostly(id));
  }

  bool isKept(TermId id) const { return room_ != nullptr && terms_[id].kept && canStore(id); }

  // Whether several reads are to share the computing of an element. What is too large is computed for each instead,
  // while that takes only a constant factor longer.
  bool isShared(TermId id) const {
    const Reads& reads = reads_[id.index];
    if (!reads.tooLarge) return reads.repeated || reads.accesses.size() > 1;
    return (reads.repeated && tooLong_[id.index]) || reads.accesses.size() > kMostRecomputations;
  }

  void classify(TermId id) {
    const Term& term = terms_[id];
    Reads& reads = reads_[id.index];
    reads.tooLarge = room_ != nullptr && !liesInMemory(term) && !room_->holds(id);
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
    if (!access.empty() && repeatedly) reads.repeated = true;
    if (reads.accesses.size() <= (reads.tooLarge ? kMostRecomputations : 1)) reads.accesses.insert(std::move(access));
  }

  void readOperands(TermId id) {
    const Term& term = terms_[id];
    const Reads& reads = reads_[id.index];
    if (reads.accesses.empty()) return;
    if (takesWhole(term)) return readForStatement(id);
    if (isKept(id) || isShared(id) || liesInMemory(term))
      return readOperands(id, freshSymbols(domains_[id].size()), false, false);
    for (const Access& access : reads.accesses) readOperands(id, access, reads.repeated, reads.accesses.size() > 1);
  }

  // `again` if this access repeats the term, and `several` if there are others.
  void readOperands(TermId id, Access loops, bool again, bool several) {
    const Term& term = terms_[id];
    Coordinates<Symbol> position(domains_[id], loops);
    if (term.form == TermForm::Build) position.bindAxes(boundIndexes(term));
    if (term.form == TermForm::Reduce || term.form == TermForm::Part) {
      for (TermId index : boundIndexes(term)) position.bind(index, loops.emplace_back(nextSymbol_++));
    }
    const size_t first = term.form == TermForm::Subscript ? 1 : 0;
    for (TermId operand : std::span(term.operands).subspan(first)) {
      const Domain& domain = domains_[operand];
      const bool lacksLoops =
          domain.size() < loops.size() &&
          !(reads_[operand.index].tooLarge && liesOutside(position.coordinatesOf(domain), loops, terms_.size()));
      read(operand, position, again || lacksLoops || isOutside(operand, domains_[id].step()));
    }
    if (term.form == TermForm::Subscript) readArray(id, position, again, several);
  }

  static bool takesWhole(const Term& term) {
    using enum TermForm;
    constexpr TermForm kForms[] = {Loop, Total, Join, Cut, Call};
    return isResident(term) || std::ranges::count(kForms, term.form) > 0;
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

  void readArray(TermId id, Coordinates<Symbol>& position, bool again, bool several) {
    const std::vector<TermId>& operands = terms_[id].operands;
    std::vector<TermId> lost = domains_[id].free;  // Indexes whose steps may read one element, as i in x[i / 2]
    for (TermId index : domains_[operands[0]].free) std::erase(lost, index);
    Access leading;
    for (TermId index : std::span(operands).subspan(1)) {
      const Symbol computed = several ? nextComputed_++ % terms_.size() : index.index;
      leading.push_back(terms_[index].form == TermForm::Index ? position.valueOf(index) : computed);
      if (reads_[index.index].injective) std::erase(lost, domains_[index].free.back());
    }
    position.axes.insert(position.axes.begin(), leading.begin(), leading.end());
    // In sum(e[t] * v[t] for t in n), e[t] is needed for each column. If n is data it cannot be stored, but e may be.
    const auto isData = [&](TermId size) { return !domains_[size].uniform; };
    const bool handsOn = isShared(id) && !canStore(id) && std::ranges::any_of(terms_[operands[0]].shape, isData);
    const bool inEachStep = isOutside(operands[0], domains_[id].step());
    read(operands[0], position, again || handsOn || inEachStep || (!lost.empty() && !terms_[id].reshapes));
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

  bool canStore(TermId id) const { return lower::canStore(graph_, domains_, id); }

  const Graph& graph_;
  const Store<Term>& terms_;
  const Domains& domains_;
  const Room* room_;  // null for no limit
  std::vector<bool> tooLong_;
  std::vector<Reads> reads_;
  std::vector<bool> stored_;
  Symbol nextSymbol_;        // lower ones stand for the index expression with that id
  Symbol nextComputed_ = 0;  // or for one at one of several accesses
};

// Arrays that grow alike are taken to share a stage.
std::vector<bool> findKeptFor(const Graph& graph, const Domains& domains, const std::vector<Graph::Array>& results) {
  std::map<std::pair<size_t, Growth>, size_t> stages;
  std::vector<Root> roots;
  for (const Graph::Array& result : results) {
    const size_t rank = result.shape.size();
    const size_t stage = stages.try_emplace({rank, growthOf(graph, result.shape)}, stages.size()).first->second;
    roots.push_back({result.value, stage, rank});
  }
  return Planner(graph, domains, nullptr).run(roots);
}

}  // namespace

std::vector<bool> chooseStorage(const Graph& graph, const Domains& domains, const Signature& signature,
                                const std::vector<Root>& roots) {
  if (!isLimitedToRoom(graph, signature)) return Planner(graph, domains, nullptr).run(roots);
  const Room room = roomOf(graph, domains, signature);
  return Planner(graph, domains, &room).run(roots);
}

std::vector<bool> findKept(const Graph& graph, const Domains& domains) {
  std::vector<Graph::Array> results;
  results.reserve(graph.results.size());
  for (size_t i = 0; i < graph.results.size(); ++i) results.push_back({graph.results[i], graph.outputs[i].shape});
  return findKeptFor(graph, domains, results);
}

bool canStore(const Graph& graph, const Domains& domains, TermId id) {
  const auto bounded = [&](TermId size) { return domains.isBounded(size); };
  return std::ranges::all_of(graph.terms[id].shape, bounded) &&
         std::ranges::all_of(domains[id].free, [&](TermId index) { return bounded(graph.terms[index].operands[0]); });
}

bool isLimitedToRoom(const Graph& graph, const Signature& signature) {
  return signature.derivation != Derivation::None && !graph.forwardResults.empty();
}

Room roomOf(const Graph& graph, const Domains& domains, const Signature& signature) {
  return {graph, domains, signature, findKeptFor(graph, domains, graph.forwardResults)};
}

std::vector<bool> findLoopsWithoutRoom(const Graph& graph, const Domains& domains, const Room& room) {
  std::vector<bool> found;
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    const Term& term = graph.terms[id];
    const bool loops = (term.form == TermForm::Reduce && !growthOf(graph, boundIndexes(term)).empty()) ||
                       std::ranges::any_of(term.operands, [&](TermId operand) { return found[operand.index]; });
    found.push_back(loops && !liesInMemory(term) && !(room.holds(id) && canStore(graph, domains, id)));
  }
  return found;
}

}  // namespace opc::lower
