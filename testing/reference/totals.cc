// The part of Reader that reduces over the batch. Each Total takes a pass of its own, before anything is written.
#include "graph/domains.h"
#include "testing/reference/operations.h"
#include "testing/reference/reader.h"

namespace opc::testing::reference {

Sizes Reader::shapeOf(Frame& frame, TermId id) {
  Sizes shape;
  for (const TermId size : frame.graph.terms[id].shape)
    shape.push_back(static_cast<int64_t>(at(frame, size).estimate.real.high));
  return shape;
}

Risk Reader::addShare(const Term& total, const Add& add) {
  Frame& op = frames_.front();
  Risk faults;
  Sizes place;
  for (const TermId extra : std::span(total.operands).subspan(2))
    faults.add(sweep(shapeOf(op, extra), place, [&](bool) { return at(op, extra, place).faults; }));
  if (const Term& value = graph_.terms[total.operands[0]]; value.form == TermForm::Scatter) {
    if (!probing_) scatter(op, value, add);
    return faults;
  }
  Sizes shape;
  for (const TermId size : total.shape) shape.push_back(static_cast<int64_t>(at(op, size).estimate.real.high));
  faults.add(sweep(shape, place, [&](bool real) {
    const Reading filter = at(op, total.operands[1], place);
    Reading value = at(op, total.operands[0], place);
    const Range passes = filter.truth();
    if (real && !probing_ && passes.mayBeTrue()) {
      add(place, {total.reduction == Reduction::Sum ? value.addend(kindOf(total.kind)) : value.estimate, position_,
                  passes.isPoint()});
    }
    value.faults.add(filter.faults);
    return value.faults;
  }));
  return faults;
}

Risk Reader::findTotals(int64_t count, const std::function<void(int64_t)>& enterElement) {
  const std::vector<bool> used = findUsed(graph_);
  Risk faults;
  totals_.clear();
  for (TermId id{0}; id.index < used.size(); ++id.index) {
    const Term& total = graph_.terms[id];
    if (total.form != TermForm::Total || !used[id.index]) continue;
    if (total.operands.empty()) {
      totals_[id][{}] = {Range::of(count)};
      continue;
    }
    std::map<Sizes, std::vector<Contribution>> shares;
    int64_t position = 0;
    const Visit visit = [&](bool) {
      enterElement(position);
      return addShare(total, [&](const Sizes& place, const Contribution& share) { shares[place].push_back(share); });
    };
    if (count > 0) faults.add(probing_ ? visit(true) : repeat(Range::of(count), position, true, visit));
    Sizes place;
    sweep(shapeOf(frames_.front(), id), place, [&](bool) {
      Estimate& result = totals_[id][place] = reduce(total.reduction, kindOf(total.kind), shares[place]);
      if (total.reduction == Reduction::Sum && is(total.kind, kFloat) && result.real.hasZero())
        result.real.include({-0.0L, 0.0L});
      return Risk{};
    });
  }
  return faults;
}

Reading Reader::totalAt(TermId id, Axes axes) const {
  const Kind kind = kindOf(graph_.terms[id].kind);
  if (probing_) return {anything(kind)};
  const std::map<Sizes, Estimate>& elements = totals_.at(id);
  const auto found = elements.find({axes.begin(), axes.end()});
  return {found != elements.end() ? found->second : Estimate{Range::of(0)}};
}

}  // namespace opc::testing::reference
