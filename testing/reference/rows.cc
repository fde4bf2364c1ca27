// The part of Reader for a Scan and an Order. All elements of a row go into the term's table at once.
#include <algorithm>
#include <tuple>

#include "testing/reference/reader.h"

namespace opc::testing::reference {
namespace {

// An element's place in the order: by NaN, by value, and then by position.
using Rank = std::tuple<int, Number, int64_t>;

// The earliest and the latest place that an element may have.
std::pair<Rank, Rank> ranksOf(const Contribution& element, bool descending) {
  const Range& x = element.value.real;
  const int sign = descending ? -1 : 1;
  const Rank nan{sign, 0, element.position};
  const Rank least = x.hasNumbers() ? Rank{0, sign * x.low, element.position} : nan;
  const Rank greatest = x.nan ? nan : Rank{0, sign * x.high, element.position};
  return descending ? std::pair(greatest, least) : std::pair(least, greatest);
}

// For each of the first `count` places of the order, the positions of the elements that may stand there.
std::vector<Estimate> positionsInOrder(std::span<const Contribution> elements, bool descending, int64_t count,
                                       const std::function<void(int64_t)>& spend) {
  std::vector<Rank> earliest;
  std::vector<Rank> latest;
  for (const Contribution& element : elements)
    std::tie(earliest.emplace_back(), latest.emplace_back()) = ranksOf(element, descending);
  std::ranges::sort(earliest);
  std::ranges::sort(latest);
  std::vector<Estimate> positions(std::clamp<int64_t>(count, 0, std::ssize(elements)));
  for (const Contribution& element : elements) {
    const auto [from, to] = ranksOf(element, descending);
    const int64_t first = std::ranges::lower_bound(latest, from) - latest.begin();
    const int64_t end = std::min(std::ranges::upper_bound(earliest, to) - earliest.begin(), std::ssize(positions));
    spend(std::max<int64_t>(end - first, 0));
    for (int64_t place = first; place < end; ++place)
      positions[place].real.include(static_cast<Number>(element.position));
  }
  return positions;
}

}  // namespace

Reading Reader::alongRow(Frame& frame, TermId id, bool blind) {
  const Term& term = frame.graph.terms[id];
  const Term& operand = frame.graph.terms[term.operands[0]];
  const bool orders = term.form == TermForm::Order;
  const Sizes wanted = frame.slots[id.index].key;
  std::vector<Contribution> elements;
  int64_t position = 0;
  const Range length = at(frame, (orders ? operand : term).shape[0]).estimate.real;
  const Risk faults = repeat(length, position, !blind, [&](bool real) {
    const Reading& element = at(frame, term.operands[0], {&position, 1});
    if (real) elements.push_back({element.estimate, position, true});
    return element.faults;
  });
  if (blind || probing_) return {anything(kindOf(term.kind)), faults};

  const bool reversed = term.number == kReversed;
  std::vector<Estimate> results;
  if (orders) {
    const auto count = static_cast<int64_t>(at(frame, term.shape[0]).estimate.real.high);
    results = positionsInOrder(elements, reversed, count, [&](int64_t steps) { spend(steps); });
  } else {
    if (reversed) std::ranges::reverse(elements);
    results = scan(term.reduction, kindOf(term.kind), elements);
    if (reversed) std::ranges::reverse(results);
  }
  std::map<Sizes, Reading>& table = frame.slots[id.index].table;
  Sizes key = wanted;
  for (key.back() = 0; key.back() < std::ssize(results); ++key.back()) table[key] = {results[key.back()], faults};
  return table.contains(wanted) ? table.at(wanted) : Reading{{Range::of(0)}, faults};
}

}  // namespace opc::testing::reference
