// What each term gives back to its operands, in the order of a Sweep.
#include "autodiff/gradient.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <stdexcept>

#include "autodiff/activity.h"
#include "autodiff/all_items.h"
#include "autodiff/derivatives.h"
#include "autodiff/forward.h"
#include "autodiff/lists.h"
#include "autodiff/scans.h"
#include "autodiff/sweep.h"
#include "graph/batch.h"
#include "graph/growth.h"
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

class Reverse {
 public:
  Reverse(Graph& graph, const Signature& forward, const Signature& derived, std::span<const uint32_t> varied,
          const OwnGradient& ownGradient)
      : graph_(graph),
        forward_(forward),
        derived_(derived),
        varied_(varied),
        ownGradient_(ownGradient),
        hasPhases_(hasPhases(graph) || std::ranges::any_of(graph.terms, spreads)),
        terms_(graph, derived),
        active_(findActive(graph, varied)),
        derivatives_(terms_, active_),
        sweep_(terms_, graph, derived, active_) {
    sweep_.propagate = [this](TermId id, Sum sum) { propagate(id, std::move(sum)); };
    sweep_.mayBeShared = [this](TermId id) { return mayBeShared(id); };
    sweep_.give = [this](TermId id, const Adjoint& adjoint, const Extent& extent) { give(id, adjoint, extent); };
  }

  void run() {
    seed();
    sweep_.run();
    for (const uint32_t input : varied_) addOutput(input);
  }

 private:
  bool mayBeShared(TermId id) const {
    while (copies(terms_[id]) && !spreads(terms_[id])) id = terms_[id].operands[0];
    const Term& term = terms_[id];
    return term.form == TermForm::Cut ||
           (hasBatch(graph_, forward_) && (term.form == TermForm::Input || spreads(term)));
  }

  // Adds an input d_y for each float output y, and makes it the adjoint of y.
  void seed() {
    keepFaults(graph_);
    const TermIds results = std::exchange(graph_.results, {});
    const std::vector<Graph::Tensor> outputs = std::exchange(graph_.outputs, {});
    for (uint32_t i = 0; i < results.size(); ++i) {
      const Graph::Tensor& tensor = outputs[i];
      if (!is(tensor.kind, kDifferentiable)) continue;
      const auto number = static_cast<uint32_t>(graph_.inputs.size());
      terms_.cite(terms_[results[i]].span);
      graph_.inputs.push_back(tensor);
      if (tensor.kept) sizeByCaller(graph_.inputs.back(), i);
      TermId given = terms_.add({.form = TermForm::Input,
                                 .kind = tensor.kind,
                                 .number = number,
                                 .shape = graph_.inputs.back().shape,
                                 .name = derived_.inputs[number].name});
      if (tensor.kept) given = padded(given, tensor.shape[0]);
      give(results[i], {terms_.convert(wide(tensor.kind), given)}, {{}, tensor.shape});
    }
  }

  // The gradient of an output with `?` has a size of its own, and it is a fault if that is not the number of rows kept.
  void sizeByCaller(Graph::Tensor& gradient, uint32_t output) {
    const auto number = static_cast<uint32_t>(sizeOfOpenOutput(forward_, derived_, output));
    const TermId kept = std::exchange(gradient.kept, {});
    const TermId size = gradient.shape[0] =
        terms_.add({.form = TermForm::Size, .kind = Kind::Int64, .number = number, .name = derived_.sizeNames[number]});
    graph_.forwardResults.push_back({terms_.add({.form = TermForm::Require,
                                                 .kind = Kind::Bool,
                                                 .number = static_cast<uint32_t>(graph_.messages.size()),
                                                 .operands = {terms_.apply(Operator::Eq, {size, kept}), size, kept}})});
    const std::string& name = derived_.inputs[graph_.inputs.size() - 1].name;
    graph_.messages.push_back(name + " has {} rows, but " + name.substr(std::strlen("d_")) + " has {}");
  }

  // With rows of zeros at its end.
  TermId padded(TermId array, TermId rows) {
    TermIds shape = terms_[array].shape;
    const TermId given = std::exchange(shape[0], rows);
    const TermIds loops = terms_.indexesOver(shape);
    return terms_.build(terms_.orZero(terms_.apply(Operator::Lt, {loops[0], given}), terms_.at(array, loops)), loops);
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
    if (scattered.empty()) return sum.dense;
    const Kind kind = terms_[scattered[0].adjoint.value].kind;
    return terms_.plus(sum.dense, terms_.sparse(scatter(terms_, kind, scattered, shape)));
  }

  void propagate(TermId id, Sum sum) {
    const Term term = terms_[id];
    const TermId first = term.operands[0];
    if (term.form == TermForm::Call) return throughCall(id, std::exchange(calls_[id], {}));
    if (term.form == TermForm::Result) return throughResult(id, std::move(sum));
    if (spreads(term)) return throughSpread(term, std::move(sum));
    if (term.form == TermForm::Cut) return throughCut(id, std::move(sum));
    if (passesPieces(id)) std::ranges::move(std::exchange(sum.pieces, {}), std::back_inserter(sumOf(first).pieces));
    const Adjoint undivided = sum.undivided;
    for (const Adjoint& d : {total(std::move(sum), term.shape, terms_.canStore(id)), undivided}) {
      if (d.value) giveToOperands(id, d);
    }
  }

  static bool copies(const Term& term) {
    return term.form == TermForm::Provided || term.form == TermForm::Convert || term.form == TermForm::Fit;
  }

  bool passesPieces(TermId id) const {
    const Term& term = terms_[id];
    return copies(term) && wide(term.kind) == wide(terms_[term.operands[0]].kind) &&
           terms_.freeOf(id) == terms_.freeOf(term.operands[0]);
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
    } else if (term.form == TermForm::Join) {
      add(first, throughList(terms_, id, d));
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

  // The Call waits for all its Results, except one whose size is data: a loop may not let that wait.
  void throughResult(TermId id, Sum sum) {
    const Term result = terms_[id];
    const Adjoint undivided = sum.undivided;
    Adjoint d = total(std::move(sum), result.shape, terms_.canStore(id));
    if (undivided.value) d = terms_.plus(d, terms_.divided(undivided));
    if (!d.value) return;
    const TermId call = result.operands[0];
    if (!std::ranges::all_of(result.shape, [&](TermId size) { return terms_.isUniform(size); }))
      return throughCall(call, {{result.number, d}});
    calls_[call][result.number] = d;
    sumOf(call);
  }

  void throughCall(TermId id, const std::map<uint32_t, Adjoint>& adjoints) {
    if (adjoints.empty()) return;
    const Term call = terms_[id];
    const Graph& callee = *graph_.calls[call.number].callee;
    auto size = call.operands.end();
    for (const Graph::Tensor& output : callee.outputs)
      size -= is(output.kind, kDifferentiable) ? std::ssize(output.shape) : 0;
    TermIds given;
    TermId counts = terms_.apply(Operator::Not, {terms_.truth()});  // whether any output is not discarded
    for (uint32_t i = 0; i < callee.outputs.size(); ++i) {
      const Kind kind = callee.outputs[i].kind;
      if (!is(kind, kDifferentiable)) continue;
      const auto first = std::exchange(size, size + std::ssize(callee.outputs[i].shape));
      const TermIds axes = terms_.indexesOver({first, size});
      const Adjoint d = adjoints.contains(i) ? elementAt(adjoints.at(i), axes) : Adjoint{terms_.number(wide(kind), 0)};
      given.push_back(terms_.build(terms_.convert(kind, terms_.settle(d)), axes));
      if (!adjoints.contains(i)) continue;
      TermId any = d.mask ? d.mask : terms_.truth();
      if (d.mask && !axes.empty()) any = terms_.reduce(Reduction::Any, any, {}, axes);
      counts = terms_.apply(Operator::LogicalOr, {counts, any});
    }
    const TermIds gradients = ownGradient_(id, given);
    terms_.truth();  // which takes in the new terms
    auto gradient = gradients.begin();
    for (size_t i = 0; i < callee.inputs.size(); ++i) {
      if (!is(callee.inputs[i].kind, kDifferentiable)) continue;
      const TermId input = call.operands[i];
      const TermId value = *gradient++;
      if (!active_[input.index]) continue;
      give(input, {terms_.convert(wide(terms_[input].kind), value), counts}, {terms_.freeOf(id), terms_[input].shape});
    }
  }

  // What batch elements share gets the sum of their shares.
  void throughSpread(const Term& spread, Sum sum) {
    const auto overBatch = [&](TermId share) { return terms_.sparse(terms_.reduce(Reduction::Sum, share, {}, {})); };
    if (const Adjoint& d = sum.undivided; d.value && !differs(d.divisor)) {
      add(spread.operands[0], overBatch(terms_.settle(d)).over(d.divisor));
    } else if (d.value) {
      sum.dense = terms_.plus(sum.dense, terms_.divided(d));
    }
    if (!sum.dense.value && sum.pieces.empty()) return;
    add(spread.operands[0], overBatch(sum.pieces.empty() ? terms_.settle(sum.dense)
                                                         : scatterOf(std::move(sum), spread.kind, spread.shape)));
  }

  // The tensors' shares are joined if that costs no more than the op does. Otherwise they are pieces of the array.
  void throughCut(TermId id, Sum sum) {
    const Term cut = terms_[id];
    const TermId array = cut.operands[0];
    const bool canAdd = std::ranges::all_of(terms_[array].shape, [&](TermId size) { return terms_.isUniform(size); });
    AllItems all(terms_, graph_, derived_, id);
    std::vector<Piece> inTurn;
    for (Piece& piece : std::exchange(sum.pieces, {})) {
      const bool isSparse = (isWhole(cut) || hasBatch(graph_, forward_)) && readsFew(graph_, terms_, piece, cut.shape);
      const bool isCostly = isSparse || all.lacksRoom(piece.adjoint.value);
      if (auto whole = isCostly ? all.pieceOfArray(piece) : std::nullopt) {
        sumOf(array).pieces.push_back(std::move(*whole));
      } else if (isCostly && canAdd && (isSparse || coverOf(terms_, piece, cut.shape) == Cover::Irregular)) {
        inTurn.push_back(all.inTurn(std::move(piece)));
      } else {
        sum.pieces.push_back(std::move(piece));
      }
    }
    const Adjoint undivided = sum.undivided;
    for (const Adjoint& d : {total(std::move(sum), cut.shape, terms_.canStore(id)), undivided}) {
      if (!d.value) continue;
      const bool lacksRoom = all.lacksRoom(d.value);
      const TermId summed = lacksRoom && isWhole(cut) ? all.totalOf(terms_.settle(terms_.divided(d))) : TermId{};
      const TermIds axes = terms_.indexesOver(cut.shape);
      const Piece piece{elementAt(d, axes), axes, axes};
      if (summed) {
        add(array, terms_.sparse(summed));
      } else if (auto whole = lacksRoom && !isWhole(cut) ? all.pieceOfArray(piece) : std::nullopt) {
        sumOf(array).pieces.push_back(std::move(*whole));
      } else if (lacksRoom && canAdd) {
        inTurn.push_back(all.inTurn(piece));
      } else {
        add(array, throughList(terms_, id, d));
      }
    }
    if (!inTurn.empty()) addInTurn(array, std::move(inTurn), all);
  }

  // An input, or what the batch reads through a spread, gets one sum with all of its other pieces.
  void addInTurn(TermId array, std::vector<Piece> pieces, AllItems& all) {
    TermId source = array;
    while (!spreads(terms_[source]) && passesPieces(source)) source = terms_[source].operands[0];
    if (terms_[source].form == TermForm::Input || spreads(terms_[source])) {
      std::ranges::move(pieces, std::back_inserter(sumOf(array).pieces));
      return;
    }
    const TermId sum = scatter(terms_, wide(terms_[array].kind), pieces, TermIds(terms_[array].shape));
    if (all.differs(array) || !all.differs(sum)) return add(array, terms_.sparse(sum));
    // No batch element has room for a share of its own, so the first one passes on those of all.
    const TermId position = terms_.add({.form = TermForm::Position, .kind = Kind::Int64});
    add(array, terms_.restrict(terms_.sparse(terms_.reduce(Reduction::Sum, sum, {}, {})),
                               terms_.apply(Operator::Eq, {position, terms_.integer(0)})));
  }

  // Between batch elements.
  bool differs(TermId id) const {
    const std::vector<bool> reached = findReached(graph_, {id}, false);
    for (TermId each{0}; each <= id; ++each.index) {
      if (reached[each.index] && (isOfElement(terms_[each], derived_) || isResident(terms_[each]))) return true;
    }
    return false;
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
    if (!active_[parts.index]) return;
    const Term whole = terms_[id];
    const Term term = terms_[parts];
    if (term.joins) {
      throughJoin(id, d, term.operands[1], start);
      return throughJoin(id, d, term.operands[2], terms_[term.operands[0]].operands[1]);
    }
    const TermId along = terms_[terms_[whole.operands[0]].operands[0]].operands[0];
    const auto axis = std::ranges::find(boundIndexes(whole), along) - boundIndexes(whole).begin();
    const bool isScalar = whole.shape.size() == 1 && !terms_.uses(parts, along);
    if (!isScalar && term.form != TermForm::Subscript) throw std::logic_error("a part of a concat is no subscript");
    const TermId array = isScalar ? parts : term.operands[0];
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
  // With `...` it is given both ways, since a call may broadcast the table: see scatterBeside.
  TermId gradientOf(uint32_t input, const Graph::Tensor& tensor) {
    Sum sum = sweep_.takeInput(input);
    const auto isIrregular = [&](const Piece& piece) {
      return coverOf(terms_, piece, tensor.shape) == Cover::Irregular;
    };
    const bool batched = isBatched(forward_.inputs[input]);
    const bool isAddedTo = !batched && hasBatch(graph_, forward_) && !hasPhases_;
    const bool isOnlyPicked = !sum.dense.value && tensor.present && !tensor.shape.empty();
    const auto isInTurn = [](const Piece& piece) { return static_cast<bool>(piece.item); };
    if ((isAddedTo && (isOnlyPicked || !sum.pieces.empty())) || std::ranges::any_of(sum.pieces, isInTurn) ||
        (!batched && std::ranges::any_of(sum.pieces, isIrregular)))
      return scatterOf(std::move(sum), tensor.kind, tensor.shape);

    const Adjoint whole = total(sum, tensor.shape, true);
    const TermId share = whole.value ? terms_.settle(whole) : terms_.number(wide(tensor.kind), 0);
    const auto isSmall = [&](const Piece& piece) { return readsFew(graph_, terms_, piece, tensor.shape); };
    if (!batched || !isOnlyPicked || sum.pieces.empty() || !std::ranges::all_of(sum.pieces, isSmall)) return share;
    const auto sortsAsMuch = [&](const Term& term) {
      return term.form == TermForm::Order &&
             covers(growthOf(graph_, terms_[term.operands[0]].shape), growthOf(graph_, tensor.shape));
    };
    if (std::ranges::any_of(graph_.terms, sortsAsMuch)) return share;  // as for topk
    return terms_.add({.form = TermForm::Provided,
                       .kind = wide(tensor.kind),
                       .operands = {share, scatterOf(std::move(sum), tensor.kind, tensor.shape)},
                       .shape = tensor.shape});
  }

  TermId scatterOf(Sum sum, Kind kind, const TermIds& shape) {
    if (sum.dense.value) {
      const TermIds axes = terms_.indexesOver(shape);
      sum.pieces.push_back({elementAt(sum.dense, axes), axes, axes});
    }
    return scatter(terms_, wide(kind), sum.pieces, shape);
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
  std::span<const uint32_t> varied_;
  const OwnGradient& ownGradient_;
  std::map<TermId, std::map<uint32_t, Adjoint>> calls_;  // by Call, the adjoints of its Results so far
  bool hasPhases_;  // then the adjoint of a shared term is that of the whole batch, and otherwise an element's share
  Terms terms_;
  std::vector<bool> active_;
  Derivatives derivatives_;
  Sweep sweep_;
};

}  // namespace

void differentiate(Graph& graph, const Signature& forward, const Signature& derived, std::span<const uint32_t> varied,
                   const OwnGradient& ownGradient) {
  Reverse(graph, forward, derived, varied, ownGradient).run();
}

TermId scatterBeside(const Graph& graph, TermId result) {
  if (!result) return {};
  const Term& term = graph.terms[result];
  const bool has = term.form == TermForm::Provided && graph.terms[term.operands.back()].form == TermForm::Scatter;
  return has && term.operands.size() == 2 ? term.operands[1] : TermId{};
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
