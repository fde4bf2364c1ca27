#include "autodiff/loops.h"

#include "autodiff/copier.h"
#include "support/mapped.h"

namespace opc::autodiff {
namespace {

using enum Operator;

// Extents and indices are looked into this far.
constexpr int kDeepest = 12;
// The steps on a tape that has no bound: if nothing hints at one, and at least.
constexpr int64_t kWindow = 1 << 10;
constexpr int64_t kShortestWindow = 1 << 6;
// A longer constant extent of a loop that has a `break` stands for "as long as it takes".
constexpr int64_t kLongestMeant = 1 << 16;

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

// How many of the term's first operands count whatever their values.
size_t certainOperands(const Terms& terms, const Term& term) {
  const bool isLogical = term.form == TermForm::Apply && (term.op == LogicalAnd || term.op == LogicalOr);
  if (term.form == TermForm::Select || isLogical) return 1;
  if (term.form == TermForm::Store && !terms.isTrue(term.operands[1])) return 2;
  return term.form == TermForm::Reduce && !terms.isTrue(term.operands[1]) ? 0 : term.operands.size();
}

bool mayStop(const Terms& terms, TermId loop) {
  const Term& stop = terms[terms[loop].operands[1]];
  return stop.form != TermForm::Constant || stop.bits.real != 0;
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

TermIds LoopDraft::finish(const TermIds& next, Term loop, TermId stop) {
  loop.operands = {step_, stop ? stop : terms_.add({.form = TermForm::Constant, .kind = Kind::Bool})};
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
  if (!mayStop(terms_, loop_)) return extent();
  const TermId taken =
      addVariable(terms_.integer(0), [&](TermId) { return terms_.apply(Add, {step(), terms_.integer(1)}); });
  return terms_.apply(Min, {taken, extent()});  // which shows that the steps are in range
}

// A loop over a length that is data mostly runs along an array. With `surely`, only one that every step subscripts.
TermId Tape::guessBound(bool surely) {
  TermId longest;
  std::set<TermId> seen;
  for (TermIds pending = {loop_}; !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second || (id != loop_ && !terms_.variesWith(id, step()))) continue;
    const Term term = terms_[id];
    const size_t certain = surely ? certainOperands(terms_, term) : term.operands.size();
    std::ranges::copy(std::span(term.operands).first(certain), std::back_inserter(pending));
    if ((term.form != TermForm::Subscript && term.form != TermForm::Store) || certain < term.operands.size()) continue;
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
TermId Tape::bound(bool surely) {
  if (bound_) return bound_;
  bound_ = boundOf(terms_, extent());
  const bool isConstant = bound_ && terms_[bound_].form == TermForm::Constant;
  if (isConstant && static_cast<int64_t>(terms_[bound_].bits.real) > kLongestMeant && mayStop(terms_, loop_))
    bound_ = {};
  if (!bound_) bound_ = guessBound(surely);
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

TermId Tape::recall(TermId value, TermId past, LoopDraft& backward) {
  if (!window_ && !bound(/*surely=*/true)) {
    const TermId guess = guessBound(/*surely=*/false);
    window_ = guess ? terms_.apply(Max, {guess, terms_.integer(kShortestWindow)}) : terms_.integer(kWindow);
  }
  const auto rowOf = [&](TermId at) { return window_ ? terms_.apply(Rem, {at, window_}) : at; };
  TermId tape = addVariable(blankTape(terms_, window_ ? window_ : bound_, value),
                            [&](TermId old) { return storeOnTape(terms_, old, rowOf(step()), value); });
  if (window_) {
    const TermId own = carriedOf(terms_[loop_], terms_[tape].number);
    tape = windows_.emplace_back(own, backward.carry(tape, Term(terms_[tape]))).second;
  }
  return readTape(terms_, tape, rowOf(past), value);
}

// The copy of the loop lies in one of at most one step, so that even its first values cost nothing in other steps.
TermIds Tape::refill(TermId past) {
  if (windows_.empty()) return {};
  const Term loop = terms_[loop_];
  const TermId isSpent = terms_.apply(Eq, {terms_.apply(Rem, {past, window_}), terms_.integer(0)});
  LoopDraft once(terms_, terms_.select(isSpent, terms_.apply(Min, {past, terms_.integer(1)}), terms_.integer(0)));
  std::map<TermId, TermId> firsts;
  for (const auto& [own, window] : windows_) firsts[own] = once.carry(window, Term(terms_[window]));
  LoopDraft again(terms_, terms_.apply(Add, {past, once.step()}));
  std::map<TermId, TermId> replaced = {{step(), again.step()}};
  for (uint32_t i = 0; i < variableCount(loop); ++i) {
    const TermId id = carriedOf(loop, i);
    replaced[id] = again.carry(firsts.contains(id) ? firsts[id] : terms_[id].operands[1], Term(terms_[id]));
  }
  TermCopier copier(terms_, std::move(replaced));
  TermIds next;
  for (uint32_t i = 0; i < variableCount(loop); ++i) next.push_back(copier.copy(nextOf(loop, i)));
  const Term quiet{.form = TermForm::Loop, .quiet = true};
  const TermIds finals = again.finish(next, quiet);
  return once.finish(mapped<TermId>(windows_, [&](auto each) { return finals[terms_[each.first].number]; }), quiet);
}

}  // namespace opc::autodiff
