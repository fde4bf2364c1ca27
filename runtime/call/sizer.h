// Interprets a SizeProgram for one call. What follows from something unknown is unknown, and has no fault.
#ifndef OPC_RUNTIME_CALL_SIZER_H
#define OPC_RUNTIME_CALL_SIZER_H

#include <initializer_list>

#include "runtime/call/arithmetic.h"

namespace opc::rt {

template <class Signed, class Unsigned>
int64_t readAs(const char* data, bool isSigned) {
  Signed number;
  std::memcpy(&number, data, sizeof(number));
  return isSigned ? number : static_cast<int64_t>(static_cast<Unsigned>(number));
}

// Element number `i` of an input of rank 0 or 1, as a word.
inline Term readInput(const Tensor& tensor, int64_t i) {
  if (tensor.onHost == nullptr) return kUnknown;
  const int bytes = tensor.given->dtype.bits <= 8 ? 1 : tensor.given->dtype.bits / 8;
  const char* data = tensor.onHost + (i > 0 ? i * tensor.strides[0] * bytes : 0);
  const bool isSigned = tensor.given->dtype.code == kDLInt;
  return known(bytes == 1   ? readAs<int8_t, uint8_t>(data, isSigned)
               : bytes == 2 ? readAs<int16_t, uint16_t>(data, isSigned)
               : bytes == 4 ? readAs<int32_t, uint32_t>(data, isSigned)
                            : readAs<int64_t, uint64_t>(data, isSigned));
}

// -1 is unknown.
inline int64_t lengthOfInput(const Invocation& call, size_t input) {
  if (call.countOf(input) == 0 || call.tensor(input).rank != 1) return -1;
  return sizeOf(concrete(call, termOf(call.tensor(input).shape[0])));
}

// An attribute, or item number `i` of a list attribute, as a word.
inline Term readAttribute(const Invocation& call, int64_t attribute, int64_t i) {
  const opc_attribute& row = call.op->attributes[attribute];
  const Scalar& scalar = call.scalars[attribute];
  Term term = known(0);
  const void* items = isList(row) ? scalar.list.items : &scalar;
  std::memcpy(&term.number, static_cast<const char*>(items) + 8 * i, 8);
  if (call.symbols == nullptr || (row.of != OPC_CLASS_SIGNED && row.of != OPC_CLASS_UNSIGNED)) return term;
  const Term symbol = askHost(call, "attribute", known(attribute), known(i));
  return isUnknown(symbol) ? term : symbol;
}

class Sizer {
 public:
  enum class Solution : uint8_t { Stuck, Found, Impossible };

  explicit Sizer(Invocation& call) : call_(call) {}

  void start(const SizeProgram& program) {
    nodes_ = program.nodes;
    slots_ = call_.arena.takeZeroed<Slot>(static_cast<size_t>(program.nodeCount));
  }
  // Call it when more is known than before.
  void reconsider() { pass_ = ++clock_; }

  Term value(int32_t node) {
    Slot& slot = slots_[node];
    const SizeForm form = nodes_[node].form;
    if (form == SizeForm::Index || form == SizeForm::Carried) return slot.value;
    const int32_t scope = nodes_[node].scope;
    const uint64_t now = scope < 0 ? pass_ : slots_[scope].stamp;
    // Only an input keeps what `solve` has found: another node may have a fault now that more is known.
    if (slot.stamp != now && (form != SizeForm::Input || isUnknown(slot.value))) slot.value = compute(nodes_[node]);
    slot.stamp = now;
    return slot.value;
  }

  Terms list(int32_t node) {
    if (nodes_[node].form == SizeForm::BoundList) return call_.lists[nodes_[node].number];
    Slot& slot = slots_[node];
    if (slot.list == nullptr) *(slot.list = call_.arena.take<Terms>(1)) = {};
    if (slot.stamp != pass_) fill(nodes_[node], *slot.list);
    slot.stamp = pass_;
    return *slot.list;
  }

  int64_t length(int32_t node) {
    const SizeNode& list = nodes_[node];
    if (list.form == SizeForm::BoundList) return call_.lists[list.number].length;
    if (list.form == SizeForm::AttributeList) return call_.scalars[list.number].list.length;
    if (list.form == SizeForm::InputList) return lengthOfInput(call_, static_cast<size_t>(list.number));
    return list.form == SizeForm::Table ? list.number : stepsOf(list.operands[0]);
  }

  // What `work` gives, or `otherwise` if it meets a fault. The requirements report that later, in their order.
  template <class Result, class Work>
  Result tentatively(Result otherwise, const Work& work) {
    ++tentative_;
    try {
      otherwise = work();
    } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): `otherwise` stands
    }
    --tentative_;
    return otherwise;
  }

  // Works backwards from the value that an unknown node must have, to the one unknown that decides it.
  Solution solve(int32_t node, Term wanted) {
    const Solution solution = tentatively(Solution::Stuck, [&] { return descend(node, wanted); });
    if (solution == Solution::Found) reconsider();
    return solution;
  }

  // What a scalar that has no scope was last found to be.
  Term& remembered(int32_t node) { return slots_[node].value; }
  bool isList(int32_t node) const { return nodes_[node].form >= SizeForm::BoundList; }

 private:
  // So that a call ends soon, whatever its arguments.
  static constexpr int64_t kMostSteps = int64_t{1} << 28;
  static constexpr int64_t kLongestList = int64_t{1} << 24;
  static constexpr int64_t kLongestUnknown = 1 << 12;

  struct Abandoned {};
  struct Slot {
    Term value;  // all zero is unknown
    uint64_t stamp;
    Terms* list;
  };

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(const Text& text) const {
    if (tentative_ > 0) throw Abandoned{};
    fail(call_, OPC_INVALID_ARGUMENT, "%s", text.text);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuseOverflow(SizeForm form, int64_t a, int64_t b) const {
    Text text;
    text.add("a size overflows int64: ");
    refuse(form == SizeForm::Pow ? text.add("pow(%" PRId64 ", %" PRId64 ")", a, b)
                                 : text.add("%" PRId64 " %s %" PRId64, a, spellingOf(form), b));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuseLength(int64_t length) const {
    refuse(Text().add("a size or a requirement runs over %" PRId64 " elements, which is too many", length));
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuseRequirement(const SizeNode& require) {
    Text text;
    int32_t shown = require.operands[1];
    for (const char* c = require.text; *c != '\0'; ++c) {
      if (c[0] == '{' && c[1] == '}') {
        const int32_t node = nodes_[shown].operands[0];
        const Word word = nodes_[node].word;
        text.add("%s", isList(node) ? termsText(tentatively(Terms{}, [&] { return list(node); }), word).text
                                    : wordText(tentatively(kUnknown, [&] { return value(node); }), word).text);
        shown = nodes_[shown].operands[1];
        ++c;
      } else {
        if ((c[0] == '{' || c[0] == '}') && c[1] == c[0]) ++c;
        text.add("%c", *c);
      }
    }
    refuse(text);
  }

  Term arithmetic(SizeForm form, Term a, Term b) {
    Term result;
    if (!apply(call_, form, a, b, result)) refuseOverflow(form, a.number, b.number);
    return result;
  }

  // -1 is unknown.
  int64_t stepsOf(int32_t index) {
    const Term extent = concrete(call_, value(nodes_[index].operands[0]));
    return !isKnown(extent) ? -1 : extent.number < 0 ? 0 : extent.number;
  }

  void enterStep(int32_t index, int64_t i) { slots_[index] = {known(i), ++clock_, nullptr}; }

  Term compute(const SizeNode& node) {
    const int32_t* const operands = node.operands;
    switch (node.form) {
      case SizeForm::Unknown:
        return kUnknown;
      case SizeForm::Constant:
        return known(node.number);
      case SizeForm::Size:
        return termOf(call_.sizes[node.number]);
      case SizeForm::Attribute:
        return readAttribute(call_, node.number, 0);
      case SizeForm::Input:
        return readInput(call_.tensor(static_cast<size_t>(node.number)), 0);
      case SizeForm::Function:
        return function(node);
      case SizeForm::Select:
        return select(node);
      case SizeForm::Fold:
        return fold(node, nullptr);
      case SizeForm::Require: {
        // A host with symbols checks a call with their values. Here the condition would only constrain them.
        const Term holds = call_.symbols != nullptr ? known(1) : value(operands[0]);
        if (equals(holds, 0)) refuseRequirement(node);
        return holds;
      }
      case SizeForm::Provided:
        value(operands[1]);
        return value(operands[0]);
      case SizeForm::Length:
        return termOf(length(operands[0]));
      case SizeForm::Item: {
        const Term position = concrete(call_, value(operands[1]));
        return isKnown(position) ? list(operands[0])[position.number] : kUnknown;
      }
      default: {
        const Term a = value(operands[0]);
        return arithmetic(node.form, a, value(operands[1]));
      }
    }
  }

  Term function(const SizeNode& node) {
    int64_t words[3] = {};
    bool allKnown = true;
    for (int i = 0; i < 3 && node.operands[i] >= 0; ++i) {
      const Term operand = value(node.operands[i]);
      words[i] = operand.number;
      allKnown = allKnown && isKnown(operand);
    }
    return allKnown ? known(node.function(words)) : kUnknown;
  }

  Term select(const SizeNode& node) {
    const Term condition = value(node.operands[0]);
    if (isKnown(condition)) return value(node.operands[condition.number != 0 ? 1 : 2]);
    const Term a = tentatively(kUnknown, [&] { return value(node.operands[1]); });
    const Term b = tentatively(kUnknown, [&] { return value(node.operands[2]); });
    return a.form == b.form && a.number == b.number ? a : kUnknown;
  }

  // `history` gets what is carried into each step.
  Term fold(const SizeNode& node, Term* history) {
    const int64_t steps = stepsOf(node.operands[0]);
    if (steps < 0) return kUnknown;
    Term carried = value(nodes_[node.operands[1]].operands[0]);
    int64_t i = 0;
    // The items of a scan are asked for in order, so each goes on from the last step of the one before.
    Slot& last = slots_[node.operands[1]];
    const int64_t lastStep = slots_[node.operands[0]].value.number;
    if (node.number == 1 && history == nullptr && last.stamp == pass_ && lastStep < steps) {
      i = lastStep;
      carried = last.value;
    }
    for (; i < steps; ++i) {
      if (steps > kLongestUnknown && isUnknown(carried)) break;
      if (steps > kMostSteps || ++steps_ > kMostSteps) refuseLength(steps > steps_ ? steps : steps_);
      if (history != nullptr) history[i] = carried;
      enterStep(node.operands[0], i);
      last = {carried, pass_, nullptr};
      carried = value(node.operands[2]);
    }
    return carried;
  }

  Term itemOf(const SizeNode& list, int64_t i) {
    if (list.form == SizeForm::Table) return known(list.table[i]);
    if (list.form == SizeForm::AttributeList) return readAttribute(call_, list.number, i);
    if (list.form == SizeForm::InputList) return readInput(call_.tensor(static_cast<size_t>(list.number)), i);
    enterStep(list.operands[0], i);
    return value(list.operands[1]);
  }

  // Finds the items that are not known yet.
  void fill(const SizeNode& node, Terms& list) {
    if (list.length < 0) {
      const int64_t count = length(static_cast<int32_t>(&node - nodes_));
      const bool unread = count > kLongestUnknown && node.form == SizeForm::InputList && isUnknown(itemOf(node, 0));
      if (count > kLongestList && !unread) refuseLength(count);
      list = count < 0 || unread ? Terms{count} : unknownTerms(call_, count);
    }
    for (int64_t i = 0; list.items != nullptr && i < list.length; ++i) {
      if (isUnknown(list.items[i])) list.items[i] = itemOf(node, i);
    }
  }

  Solution descend(int32_t id, Term wanted) {
    const SizeNode& node = nodes_[id];
    if (isUnknown(wanted) || !isUnknown(value(id))) return Solution::Stuck;
    switch (node.form) {
      case SizeForm::Size:
        if (isKnown(wanted) && wanted.number < 0) return Solution::Impossible;
        call_.sizes[node.number] = wanted.number;
        return Solution::Found;
      case SizeForm::Input:
        slots_[id].value = wanted;
        return Solution::Found;
      case SizeForm::Carried:
        carriedWanted_ = wanted;
        return Solution::Stuck;
      case SizeForm::Require:
      case SizeForm::Provided:
        return descend(node.operands[0], wanted);
      case SizeForm::Length:
        return descendLength(nodes_[node.operands[0]], wanted);
      case SizeForm::Item:
        return descendItem(node, wanted);
      case SizeForm::Select:
        return descendSelect(node, wanted);
      case SizeForm::Fold:
        return descendFold(node, wanted);
      case SizeForm::Add:
      case SizeForm::Sub:
      case SizeForm::Mul:
      case SizeForm::Equal:
        return invert(node, wanted);
      default:
        return Solution::Stuck;
    }
  }

  // The rank of a run, from `times int64[len(S)]` or `require len(S) == R`.
  Solution descendLength(const SizeNode& list, Term wanted) {
    if (list.form != SizeForm::BoundList || !isKnown(wanted) || wanted.number < 0 || wanted.number > OPC_MAX_RANK)
      return Solution::Stuck;
    call_.lists[list.number] = unknownTerms(call_, wanted.number);
    return Solution::Found;
  }

  Solution descendItem(const SizeNode& node, Term wanted) {
    const Terms terms = list(node.operands[0]);
    const Term position = value(node.operands[1]);
    if (terms.items == nullptr || !isKnown(position) || position.number < 0 || position.number >= terms.length)
      return Solution::Stuck;
    if (nodes_[node.operands[0]].form == SizeForm::BoundList && isKnown(wanted) && wanted.number < 0)
      return Solution::Impossible;
    terms.items[position.number] = wanted;
    return Solution::Found;
  }

  // `a && b` is a Select with 0 on one side, so where it must be 1, so must both be.
  Solution descendSelect(const SizeNode& node, Term wanted) {
    const Term condition = value(node.operands[0]);
    if (isKnown(condition)) return descend(node.operands[condition.number != 0 ? 1 : 2], wanted);
    for (const int side : {1, 2}) {
      const SizeNode& other = nodes_[node.operands[3 - side]];
      if (other.form != SizeForm::Constant || !isKnown(wanted) || other.number == wanted.number) continue;
      const Solution solution = descend(node.operands[0], known(2 - side));
      return solution != Solution::Stuck ? solution : descend(node.operands[side], wanted);
    }
    return Solution::Stuck;
  }

  // From the last step to the first, for as long as the unknown lies in what was carried into it.
  Solution descendFold(const SizeNode& node, Term wanted) {
    const int64_t steps = stepsOf(node.operands[0]);
    if (steps < 0 || steps > kLongestUnknown) return Solution::Stuck;
    Term* const history = call_.arena.take<Term>(static_cast<size_t>(steps));
    fold(node, history);
    for (int64_t i = steps; i-- > 0 && !isUnknown(wanted); wanted = carriedWanted_) {
      enterStep(node.operands[0], i);
      slots_[node.operands[1]].value = history[i];
      carriedWanted_ = kUnknown;
      if (const Solution solution = descend(node.operands[2], wanted); solution != Solution::Stuck) return solution;
    }
    carriedWanted_ = kUnknown;
    return Solution::Stuck;
  }

  Solution invert(const SizeNode& node, Term wanted) {
    const bool onLeft = isUnknown(value(node.operands[0]));
    const int32_t open = node.operands[onLeft ? 0 : 1];
    const Term other = value(node.operands[onLeft ? 1 : 0]);
    if (isUnknown(other)) return Solution::Stuck;
    switch (node.form) {
      case SizeForm::Equal:
        return equals(wanted, 1) ? descend(open, other) : Solution::Stuck;
      case SizeForm::Add:
        return descend(open, arithmetic(SizeForm::Sub, wanted, other));
      case SizeForm::Sub:
        return descend(open, arithmetic(onLeft ? SizeForm::Add : SizeForm::Sub, other, wanted));
      default:
        if (isKnown(wanted) && isKnown(other) && !equals(arithmetic(SizeForm::Rem, wanted, other), 0))
          return Solution::Impossible;
        return descend(open, arithmetic(SizeForm::Div, wanted, other));
    }
  }

  Invocation& call_;
  const SizeNode* nodes_ = nullptr;
  Slot* slots_ = nullptr;
  uint64_t clock_ = 1;
  uint64_t pass_ = 1;
  int64_t steps_ = 0;
  int tentative_ = 0;
  Term carriedWanted_ = kUnknown;
};

}  // namespace opc::rt

#endif
