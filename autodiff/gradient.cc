// What each term gives back to its operands, in the order of a Sweep.
#include "autodiff/gradient.h"

#include <algorithm>
#include <iterator>

#include "autodiff/derivatives.h"
#include "autodiff/scans.h"
#include "autodiff/sweep.h"
#include "graph/batch.h"
#include "graph/reshape.h"
#include "ir/costs.h"
#include "signature/gradient.h"

namespace opc::autodiff {
namespace {

TermIds without(const TermIds& all, const TermIds& some) {
  TermIds rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

// By term: whether it has a derivative by some input.
std::vector<bool> findActive(const Graph& graph) {
  std::vector<bool> active(graph.terms.size());
  const auto isActive = [&](TermId id) -> bool { return active[id.index]; };
  // A variable may become active through the step before, so a graph with loops takes several rounds.
  for (bool changed = true; std::exchange(changed, false);) {
    for (TermId id{0}; id.index < active.size(); ++id.index) {
      const Term& term = graph.terms[id];
      for (uint32_t i = 0; term.form == TermForm::Loop && i < variableCount(term); ++i) {
        if (isActive(nextOf(term, i)) && !isActive(carriedOf(term, i)))
          changed = active[carriedOf(term, i).index] = true;
      }
      bool varies = term.form == TermForm::Input;
      if (term.form == TermForm::Final) varies = isActive(carriedOf(graph.terms[term.operands[0]], term.number));
      for (size_t i = 0; i < term.operands.size(); ++i)
        varies |= isActive(term.operands[i]) && (term.form != TermForm::Apply || passesGradient(term.op, i));
      if (varies && is(term.kind, kFloat)) active[id.index] = true;
    }
  }
  return active;
}

class Reverse {
 public:
  Reverse(Graph& graph, const Signature& forward, const Signature& derived)
      : graph_(graph),
        forward_(forward),
        derived_(derived),
        hasPhases_(hasPhases(graph)),
        terms_(graph, derived),
        active_(findActive(graph)),
        derivatives_(terms_, active_),
        sweep_(terms_, graph, active_) {
    sweep_.propagate = [this](TermId id, Sum sum) { propagate(id, std::move(sum)); };
    sweep_.isShared = [this](uint32_t input) {
      return !isBatched(forward_.inputs[input]) && hasBatch(graph_, forward_);
    };
    sweep_.give = [this](TermId id, const Adjoint& adjoint, const Extent& extent) { give(id, adjoint, extent); };
  }

  void run() {
    seed();
    sweep_.run();
    for (const uint32_t input : differentiable(forward_, forward_.inputs)) addOutput(input);
  }

 private:
  // Adds an input d_y for each float output y, and makes it the adjoint of y.
  void seed() {
    const TermIds results = std::exchange(graph_.results, {});
    const std::vector<Graph::Tensor> outputs = std::exchange(graph_.outputs, {});
    for (size_t i = 0; i < results.size(); ++i) {
      const Graph::Tensor& tensor = outputs[i];
      graph_.forwardResults.push_back({results[i], tensor.shape, tensor.once});
      if (!is(tensor.kind, kFloat)) continue;
      const auto number = static_cast<uint32_t>(graph_.inputs.size());
      graph_.inputs.push_back(tensor);
      terms_.cite(terms_[results[i]].span);
      const TermId given = terms_.add({.form = TermForm::Input,
                                       .kind = tensor.kind,
                                       .number = number,
                                       .shape = tensor.shape,
                                       .name = derived_.inputs[number].name});
      give(results[i], {terms_.convert(wide(tensor.kind), given)}, {{}, tensor.shape});
    }
  }

  Sum& sumOf(TermId id) { return sweep_.sumOf(id); }

  // Sums over the Indexes and the leading dimensions that `target` lacks.
  Adjoint narrow(const Adjoint& adjoint, const Extent& extent, TermId target) {
    TermIds lost = without(extent.indexes, terms_.freeOf(target));
    const size_t rank = terms_[target].shape.size();
    if (lost.empty() && rank == extent.shape.size()) return adjoint;
    const TermIds axes = terms_.indexesOver(extent.shape);
    lost.insert(lost.end(), axes.begin(), axes.end() - static_cast<ptrdiff_t>(rank));
    const Adjoint total = terms_.sum(elementAt(terms_.divided(adjoint), axes), lost);
    const TermId array = terms_.build(total.value, std::span(axes).last(rank));
    return total.mask ? terms_.sparse(array) : Adjoint{array};
  }

  Adjoint elementAt(const Adjoint& adjoint, std::span<const TermId> indices, size_t rank = 0) {
    return Terms::map(adjoint, [&](TermId array) { return terms_.at(array, indices, rank); });
  }

  void add(TermId target, const Adjoint& adjoint) {
    Sum& sum = sumOf(target);
    if (adjoint.divisor && derivatives_.grows(target) && !sum.undivided.value) {
      sum.undivided = adjoint;
    } else {
      sum.dense = terms_.plus(sum.dense, terms_.divided(adjoint));
    }
  }

  void give(TermId target, const Adjoint& adjoint, const Extent& extent) {
    if (active_[target.index]) add(target, narrow(adjoint, extent, target));
  }

  // Adds up a term's adjoint. A few invertible pieces are fused with its readers; any others become a Scatter.
  Adjoint total(Sum sum, const TermIds& shape, bool canStore) {
    std::vector<Piece> scattered;
    for (Piece& piece : sum.pieces) {
      if (canStore &&
          (sum.pieces.size() > cost::kMostFusedPieces || coverOf(terms_, piece, shape) == Cover::Irregular)) {
        scattered.push_back(std::move(piece));
      } else {
        sum.dense = terms_.plus(sum.dense, gather(terms_, piece, shape));
      }
    }
    return scattered.empty() ? sum.dense : terms_.plus(sum.dense, terms_.sparse(scatter(terms_, scattered, shape)));
  }

  void propagate(TermId id, Sum sum) {
    const Term term = terms_[id];
    const TermId first = term.operands[0];
    if (term.form == TermForm::Provided && term.number == kSpreads) return throughSpread(term, std::move(sum));
    if (copies(term) && wide(term.kind) == wide(terms_[first].kind) && terms_.freeOf(id) == terms_.freeOf(first)) {
      std::ranges::move(std::exchange(sum.pieces, {}), std::back_inserter(sumOf(first).pieces));
    }
    const Adjoint undivided = sum.undivided;
    for (const Adjoint& d : {total(std::move(sum), term.shape, terms_.canStore(id)), undivided}) {
      if (d.value) giveToOperands(id, d);
    }
  }

  static bool copies(const Term& term) {
    return term.form == TermForm::Provided || term.form == TermForm::Convert || term.form == TermForm::Fit;
  }

  void giveToOperands(TermId id, Adjoint d) {
    const Term term = terms_[id];
    const TermId first = term.operands[0];
    Extent extent{terms_.freeOf(id), term.shape};
    const std::span<const TermId> bound = boundIndexes(term);
    extent.indexes.insert(extent.indexes.end(), bound.begin(), bound.end());
    std::ranges::sort(extent.indexes);

    if (copies(term)) {
      if (wide(term.kind) != wide(terms_[first].kind)) d = terms_.divided(d);
      d.value = terms_.convert(wide(terms_[first].kind), d.value);
      give(first, d, extent);
    } else if (term.form == TermForm::Apply) {
      throughApply(id, d, extent);
    } else if (term.form == TermForm::Select) {
      give(term.operands[1], terms_.restrict(d, first), extent);
      give(term.operands[2], terms_.restrict(d, terms_.apply(Operator::Not, {first})), extent);
    } else if (term.form == TermForm::Total && terms_[first].form == TermForm::Scatter) {
      throughParts(first, d);
    } else if (term.form == TermForm::Subscript) {
      throughSubscript(term, d, extent);
    } else if (term.form == TermForm::Scan && (term.reduction == Reduction::Sum || term.reduction == Reduction::Prod)) {
      give(first, throughRunningTotal(terms_, id, d), extent);
    } else if (term.form == TermForm::Scan) {
      sumOf(first).pieces.push_back(throughRunningExtreme(terms_, id, d));
    } else if (term.form == TermForm::Build && terms_[first].reshapes && !bound.empty()) {
      throughReshape(id, d);
    } else if (term.form == TermForm::Build && terms_[first].joins) {
      throughJoin(id, d, first, {});
    } else if (term.form == TermForm::Build) {
      extent.shape.erase(extent.shape.begin(), extent.shape.begin() + std::ssize(bound));
      give(first, elementAt(d, bound, extent.shape.size()), extent);
    } else {
      give(first, derivatives_.ofElement(id, d), extent);
    }
  }

  void throughApply(TermId id, const Adjoint& d, const Extent& extent) {
    const Term term = terms_[id];
    for (size_t i = 0; i < term.operands.size(); ++i) {
      const TermId x = term.operands[i];
      if (!active_[x.index] || !passesGradient(term.op, i)) continue;
      const bool shared = terms_.freeOf(x) != extent.indexes || terms_[x].shape.size() < extent.shape.size();
      if (term.op == Operator::Sub) {
        // In x - max(x), give -sum(d) and not sum(-d), so that the sum can share the pass that stores d.
        add(x, derivatives_.ofOperand(id, i, narrow(d, extent, x)));
      } else if (term.op == Operator::Div && i == 1 && shared) {
        // In e / s with a scalar s, divide by s after the sum over the elements.
        const Adjoint sum = narrow(derivatives_.scaled(d, term.operands[0]), extent, x);
        const TermId quotient = terms_.apply(Operator::Neg, {terms_.apply(Operator::Div, {sum.value, x})});
        add(x, derivatives_.ofDivisor(x, {quotient, sum.mask}, sum.value));
      } else {
        give(x, derivatives_.ofOperand(id, i, d), extent);
      }
    }
  }

  // What batch elements share gets the sum of their shares.
  void throughSpread(const Term& spread, Sum sum) {
    sum.dense = sum.undivided.value ? terms_.plus(sum.dense, terms_.divided(sum.undivided)) : sum.dense;
    if (!sum.dense.value && sum.pieces.empty()) return;
    const TermId share = sum.pieces.empty() ? terms_.settle(sum.dense) : scatterOf(std::move(sum), spread.shape);
    add(spread.operands[0], terms_.sparse(terms_.reduce(Reduction::Sum, share, {}, {})));
  }

  void throughParts(TermId scatter, const Adjoint& d) {
    for (const TermId id : TermIds(terms_[scatter].operands)) {
      const Term part = terms_[id];
      Extent extent{{boundIndexes(part).begin(), boundIndexes(part).end()}, {}};
      std::ranges::sort(extent.indexes);
      give(part.operands[0], elementAt(d, std::span(part.operands).subspan(1, part.number)), extent);
    }
  }

  // The gradient of a reshape is the reshape back.
  void throughReshape(TermId id, const Adjoint& d) {
    const TermIds reshaped = terms_[id].shape;
    const TermId array = terms_[terms_[id].operands[0]].operands[0];
    const TermIds shape = terms_[array].shape;
    const TermIds loops = terms_.indexesOver(shape);
    const IndexArithmetic arithmetic{terms_.integer(0), [&](Term term) { return terms_.add(std::move(term)); },
                                     [&](TermId a, TermId b) { return terms_.same(a, b); }};
    const Adjoint element = elementAt(d, reshapedIndices(loops, shape, reshaped, arithmetic));
    give(array, Terms::map(element, [&](TermId each) { return terms_.build(each, loops); }),
         {terms_.freeOf(id), shape});
  }

  // The gradient by a part of a concat or a stack is a slice. `parts` are those from `start` on, or from the first.
  void throughJoin(TermId id, const Adjoint& d, TermId parts, TermId start) {
    const Term whole = terms_[id];
    const Term term = terms_[parts];
    if (term.joins) {
      throughJoin(id, d, term.operands[1], start);
      return throughJoin(id, d, term.operands[2], terms_[term.operands[0]].operands[1]);
    }
    const TermId along = terms_[terms_[whole.operands[0]].operands[0]].operands[0];
    const auto axis = std::ranges::find(boundIndexes(whole), along) - boundIndexes(whole).begin();
    const bool isScalar = whole.shape.size() == 1 && !terms_.uses(parts, along);
    const TermId array = isScalar ? parts : term.operands[0];
    if (!active_[array.index]) return;
    const TermIds shape = terms_[array].shape;
    const TermIds loops = terms_.indexesOver(shape);
    TermIds place = loops;
    if (shape.size() < whole.shape.size()) {
      place.insert(place.begin() + axis, start ? start : terms_.integer(0));
    } else if (start) {
      place[axis] = terms_.apply(Operator::Add, {place[axis], start});
    }
    const auto slice = [&](TermId each) { return terms_.build(terms_.at(each, place), loops); };
    give(array, Terms::map(d, slice), {terms_.freeOf(id), shape});
  }

  void throughSubscript(const Term& term, const Adjoint& d, const Extent& extent) {
    const TermId array = term.operands[0];
    const TermIds axes = terms_.indexesOver(term.shape);
    Piece piece{elementAt(d, axes), TermIds(term.operands.begin() + 1, term.operands.end()),
                without(extent.indexes, terms_.freeOf(array))};
    piece.indices.insert(piece.indices.end(), axes.begin(), axes.end());
    piece.loops.insert(piece.loops.end(), axes.begin(), axes.end());
    const TermIds shape = terms_[array].shape;
    if (coverOf(terms_, piece, shape) == Cover::Whole) {
      add(array, gather(terms_, piece, shape));
    } else {
      piece.adjoint = terms_.divided(piece.adjoint);
      sumOf(array).pieces.push_back(std::move(piece));
    }
  }

  // An input's gradient. For table[token] without `...`, it is a Scatter, whose cost is one row and not the table.
  TermId gradientOf(uint32_t input, const Graph::Tensor& tensor) {
    Sum sum = sweep_.takeInput(input);
    const auto isIrregular = [&](const Piece& piece) {
      return coverOf(terms_, piece, tensor.shape) == Cover::Irregular;
    };
    const bool direct = !isBatched(forward_.inputs[input]) && !sum.pieces.empty() &&
                        ((hasBatch(graph_, forward_) && !hasPhases_) || std::ranges::any_of(sum.pieces, isIrregular));
    if (!direct) {
      const Adjoint whole = total(std::move(sum), tensor.shape, true);
      return whole.value ? terms_.settle(whole) : terms_.number(wide(tensor.kind), 0);
    }
    return scatterOf(std::move(sum), tensor.shape);
  }

  TermId scatterOf(Sum sum, const TermIds& shape) {
    if (sum.dense.value) {
      const TermIds axes = terms_.indexesOver(shape);
      sum.pieces.push_back({elementAt(sum.dense, axes), axes, axes});
    }
    return scatter(terms_, sum.pieces, shape);
  }

  void addOutput(uint32_t input) {
    Graph::Tensor tensor = graph_.inputs[input];
    graph_.results.push_back(gradientOf(input, tensor));
    tensor.present = true;
    tensor.once = hasPhases_ && !isBatched(forward_.inputs[input]);
    graph_.outputs.push_back(std::move(tensor));
  }

  Graph& graph_;
  const Signature& forward_;
  const Signature& derived_;
  bool hasPhases_;  // then the adjoint of a shared term is that of the whole batch, and otherwise an element's share
  Terms terms_;
  std::vector<bool> active_;
  Derivatives derivatives_;
  Sweep sweep_;
};

}  // namespace

Graph differentiate(Graph graph, const Signature& forward, const Signature& derived) {
  Reverse(graph, forward, derived).run();
  return graph;
}

void markSums(Graph& graph, const Signature& signature) {
  const bool batched = hasBatch(graph, signature);
  for (size_t i = 0; i < graph.results.size(); ++i) {
    const int source = gradientSource(signature, signature.outputs[i]);
    if (source < 0) continue;
    Graph::Tensor& tensor = graph.outputs[i];
    tensor.placeholder = !graph.inputs[source].present;
    tensor.summed = tensor.placeholder || batched || graph.terms[graph.results[i]].form == TermForm::Scatter;
    if (!tensor.placeholder) continue;
    graph.results[i] = {};
    std::ranges::fill(tensor.shape, graph.terms.add({.form = TermForm::Constant, .kind = Kind::Int64}));
  }
}

}  // namespace opc::autodiff
