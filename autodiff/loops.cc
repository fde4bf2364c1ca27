#include "autodiff/loops.h"

namespace opc::autodiff {
namespace {

using enum Operator;

// Extents and indices are looked into this far.
constexpr int kDeepest = 12;

TermId carriedTerm(Terms& terms, TermId step, TermId first, const Term& model, size_t number) {
  return terms.add({.form = TermForm::Carried,
                    .kind = model.kind,
                    .number = static_cast<uint32_t>(number),
                    .operands = {step, first},
                    .shape = model.shape,
                    .name = model.name});
}

// A uniform int64 that the value does not exceed, unless something wraps or a factor is negative; or none.
TermId boundOf(Terms& terms, TermId id, int depth = kDeepest) {
  const Term term = terms[id];
  if (terms.isUniform(id)) return id;
  if (depth == 0 || term.kind != Kind::Int64) return {};
  const auto of = [&](size_t operand) { return boundOf(terms, term.operands[operand], depth - 1); };
  const auto both = [&](Operator op, size_t first) {
    const TermIds bounds = {of(first), of(first + 1)};
    if (bounds[0] && bounds[1]) return terms.apply(op, bounds);
    return op == Min ? bounds[bounds[0] ? 0 : 1] : TermId{};
  };
  if (counts(term) || term.form == TermForm::Extent || term.form == TermForm::Provided) return of(0);
  if (term.form == TermForm::Select) return both(Max, 1);
  if (term.form != TermForm::Apply) return {};
  if (term.op == Add || term.op == Min || term.op == Max) return both(term.op, 0);
  if (term.op == Clamp) return of(2);
  if (term.op == Sub && counts(terms[term.operands[1]])) return of(0);
  if (term.operands.size() != 2 || !terms.isUniform(term.operands[1])) return {};
  if (term.op == Rem || term.op == And) return term.operands[1];
  const bool grows = term.op == Sub || term.op == Div || term.op == Mul;
  const TermId first = grows ? of(0) : TermId{};
  return first ? terms.apply(term.op, {first, term.operands[1]}) : first;
}

// Whether the index is the Step, plus or minus something.
bool follows(const Terms& terms, TermId index, TermId step, int depth = kDeepest) {
  if (index == step) return true;
  return depth > 0 && (terms.applies(index, Add) || terms.applies(index, Sub)) &&
         std::ranges::any_of(terms[index].operands, [&](TermId id) {
           return terms.variesWith(id, step) && follows(terms, id, step, depth - 1);
         });
}

}  // namespace

TermId finalOf(Terms& terms, TermId loop, TermId carried) {
  Term result = terms[carried];
  result.form = TermForm::Final;
  result.operands = {loop};
  return terms.add(std::move(result));
}

LoopDraft::LoopDraft(Terms& terms, TermId extent)
    : terms_(terms), step_(terms.add({.form = TermForm::Step, .kind = Kind::Int64, .operands = {extent}})) {}

TermId LoopDraft::carry(TermId first, const Term& model) {
  return carried_.emplace_back(carriedTerm(terms_, step_, first, model, carried_.size()));
}

TermIds LoopDraft::finish(const TermIds& next, Term loop) {
  loop.operands = {step_, terms_.add({.form = TermForm::Constant, .kind = Kind::Bool})};
  for (size_t i = 0; i < carried_.size(); ++i) loop.operands.insert(loop.operands.end(), {carried_[i], next[i]});
  const TermId id = terms_.add(std::move(loop));
  TermIds finals;
  for (const TermId each : carried_) finals.push_back(finalOf(terms_, id, each));
  return finals;
}

TermId storeRow(Terms& terms, TermId array, TermIds leading, TermId value, TermIds loops, bool quiet) {
  const TermIds axes = terms.indexesOver(terms[value].shape);
  const TermId element = terms.at(value, axes);
  const TermId always = terms.truth();
  const Term& model = terms[array];
  Term store{.form = TermForm::Store,
             .kind = model.kind,
             .quiet = quiet,
             .number = static_cast<uint32_t>(model.shape.size()),
             .operands = {array, always, element},
             .shape = model.shape,
             .name = model.name};
  for (const TermIds& more : {std::move(leading), axes, std::move(loops), axes})
    store.operands.insert(store.operands.end(), more.begin(), more.end());
  return terms.add(std::move(store));
}

TermId blankTape(Terms& terms, TermId steps, TermId value) {
  Term blank{.form = TermForm::Blank, .kind = terms[value].kind, .shape = {steps}, .name = "tape"};
  for (const TermId index : terms.freeOf(value)) blank.shape.push_back(terms[index].operands[0]);
  std::ranges::copy(terms[value].shape, std::back_inserter(blank.shape));
  return terms.add(std::move(blank));
}

TermId storeOnTape(Terms& terms, TermId tape, TermId step, TermId value) {
  TermIds place = terms.freeOf(value);
  place.insert(place.begin(), step);
  return storeRow(terms, tape, place, value, {place.begin() + 1, place.end()}, true);
}

TermId readTape(Terms& terms, TermId tape, TermId step, TermId value) {
  TermIds place = terms.freeOf(value);
  place.insert(place.begin(), step);
  return terms.at(tape, place, terms[value].shape.size());
}

template <class Next>
TermId Tape::addVariable(TermId first, Next next) {
  const TermId carried = carriedTerm(terms_, step(), first, terms_[first], variableCount(terms_[loop_]));
  const TermId value = next(carried);
  TermIds& operands = terms_.edit(loop_).operands;
  operands.insert(operands.end(), {carried, value});
  return finalOf(terms_, loop_, carried);
}

TermId Tape::count() {
  const Term& stop = terms_[terms_[loop_].operands[1]];
  if (stop.form == TermForm::Constant && stop.bits.real == 0) return extent();
  const TermId taken =
      addVariable(terms_.integer(0), [&](TermId) { return terms_.apply(Add, {step(), terms_.integer(1)}); });
  return terms_.apply(Min, {taken, extent()});  // which shows that the steps are in range
}

// A loop over a length that is data mostly runs along an array.
TermId Tape::guessBound() {
  TermId longest;
  for (uint32_t at = step().index; at < loop_.index; ++at) {
    const Term term = terms_[{at}];
    if (term.form != TermForm::Subscript && term.form != TermForm::Store) continue;
    const auto indices = term.form == TermForm::Store ? placeOf(term) : std::span(term.operands).subspan(1);
    for (size_t d = 0; d < indices.size(); ++d) {
      if (!follows(terms_, indices[d], step())) continue;
      if (const TermId size = boundOf(terms_, terms_[term.operands[0]].shape[d]))
        longest = longest ? terms_.apply(Max, {longest, size}) : size;
    }
  }
  return longest;
}

// The host sizes a tape before the kernel runs. So where data decides the extent, a step past the tape is a fault.
TermId Tape::bound() {
  if (bound_) return bound_;
  bound_ = boundOf(terms_, extent());
  if (!bound_) bound_ = guessBound();
  if (!bound_ || bound_ == extent()) return bound_;
  graph_.messages.emplace_back("a loop has {} steps, but its gradient has room for {}; bound its extent with `min`");
  const TermId fits = terms_.add({.form = TermForm::Require,
                                  .kind = Kind::Bool,
                                  .number = static_cast<uint32_t>(graph_.messages.size() - 1),
                                  .operands = {terms_.apply(Lt, {step(), bound_}), extent(), bound_}});
  const TermId stop =
      terms_.add({.form = TermForm::Provided, .kind = Kind::Bool, .operands = {terms_[loop_].operands[1], fits}});
  terms_.edit(loop_).operands[1] = stop;
  return bound_;
}

TermId Tape::record(TermId value) {
  if (!bound()) {
    throw LoopLimit{terms_[step()].span, "the gradient keeps each step of this loop, and nothing bounds their number",
                    "give the extent a bound that could be a size, as in `for t in min(n, 1000)`"};
  }
  return addVariable(blankTape(terms_, bound(), value),
                     [&](TermId tape) { return storeOnTape(terms_, tape, step(), value); });
}

}  // namespace opc::autodiff
