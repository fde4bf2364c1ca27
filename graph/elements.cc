#include "graph/elements.h"

#include <algorithm>
#include <map>
#include <set>

namespace opc {
namespace {

class ElementFinder {
 public:
  ElementFinder(const Store<Term>& terms, const std::function<TermId(Term)>& add) : terms_(terms), add_(add) {}

  TermId at(TermId vector, TermId position) {
    Term term = terms_[vector];
    if (term.shape.empty()) return vector;
    if (term.shape.size() > 1 || ++vectors_ > kMostVectors) return {};
    if (isByHost(term))
      return add_({.form = TermForm::Subscript, .kind = term.kind, .operands = {vector, position}, .span = term.span});
    if (term.form == TermForm::Build) {
      return term.operands.size() == 1 ? at(term.operands[0], position)
                                       : substitute(term.operands[0], term.operands[1], position);
    }
    if (!isPlain(term)) return {};
    term.shape.clear();
    for (TermId& operand : term.operands) operand = at(operand, position);
    return std::ranges::count(term.operands, TermId{}) > 0 ? TermId{} : add_(std::move(term));
  }

 private:
  static constexpr int kMostVectors = 256;

  static bool isPlain(const Term& term) {
    using enum TermForm;
    constexpr TermForm kForms[] = {Constant, Attribute, Apply, Select, Convert, Fit, Bitcast, Provided, Require};
    return std::ranges::count(kForms, term.form) > 0;
  }

  TermId substitute(TermId element, TermId index, TermId position) {
    std::set<TermId> reached;
    for (TermIds pending = {element}; !pending.empty();) {
      const TermId id = pending.back();
      pending.pop_back();
      if (id && index < id && reached.insert(id).second) std::ranges::copy(terms_[id].operands, back_inserter(pending));
    }
    std::map<TermId, TermId> copies = {{index, position}};
    for (const TermId id : reached) {
      Term term = terms_[id];
      if (std::ranges::none_of(term.operands, [&](TermId operand) { return copies.contains(operand); })) continue;
      for (TermId& operand : term.operands) operand = copies.contains(operand) ? copies[operand] : operand;
      if (!term.shape.empty()) return {};
      copies[id] = remake(std::move(term));
      if (!copies[id]) return {};
    }
    return copies.contains(element) ? copies[element] : element;
  }

  TermId remake(Term term) {
    if (term.form == TermForm::Table)
      return term.table->empty() ? add_(constant(term, {})) : choose(term, 0, term.table->size());
    if (term.form == TermForm::Subscript) return term.covered ? at(term.operands[0], term.operands[1]) : TermId{};
    return isPlain(term) ? add_(std::move(term)) : TermId{};
  }

  static Term constant(const Term& model, constant::Bits bits) {
    return {.form = TermForm::Constant, .kind = model.kind, .bits = bits, .span = model.span};
  }

  // Among some elements of a Table, by halves.
  TermId choose(const Term& table, size_t begin, size_t end) {
    if (end - begin == 1) return add_(constant(table, (*table.table)[begin]));
    const size_t middle = (begin + end) / 2;
    const TermId bound = add_({.form = TermForm::Constant, .kind = Kind::Int64, .bits = {middle}, .span = table.span});
    const TermIds operands = {add_({.form = TermForm::Apply,
                                    .kind = Kind::Bool,
                                    .op = Operator::Lt,
                                    .operands = {table.operands[0], bound},
                                    .span = table.span}),
                              choose(table, begin, middle), choose(table, middle, end)};
    return add_({.form = TermForm::Select, .kind = table.kind, .operands = operands, .span = table.span});
  }

  const Store<Term>& terms_;
  const std::function<TermId(Term)>& add_;
  int vectors_ = 0;
};

}  // namespace

TermId elementAt(const Store<Term>& terms, TermId vector, TermId position, const std::function<TermId(Term)>& add) {
  return ElementFinder(terms, add).at(vector, position);
}

}  // namespace opc
