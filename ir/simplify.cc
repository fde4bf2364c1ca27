// The builder's rewriting rules. Each looks at most two levels down, and holds with wrapping.
#include <algorithm>

#include "ir/builder.h"
#include "ir/integer.h"

namespace opc::ir {
namespace {

using enum Operator;

// The comparison of integers that is true where `op` is false.
std::optional<Operator> opposite(Operator op) {
  constexpr std::pair<Operator, Operator> kPairs[] = {{Eq, Ne}, {Lt, Ge}, {Gt, Le}};
  for (auto [one, other] : kPairs) {
    if (op == one) return other;
    if (op == other) return one;
  }
  return std::nullopt;
}

// With a NaN, only == and != are each other's opposites.
bool hasOpposite(const Builder& b, const Node& node) {
  if (node.form != Form::Apply || !opposite(node.op)) return false;
  return node.op == Eq || node.op == Ne || is(b.kindOf(node.operands[0]), kInteger);
}

bool contradict(const Builder& b, NodeId x, NodeId y) {
  if (b.applies(x, Not)) return b[x].operands[0] == y;
  if (b.applies(y, Not)) return b[y].operands[0] == x;
  return hasOpposite(b, b[x]) && b.applies(y, *opposite(b[x].op)) && b[x].operands == b[y].operands;
}

bool hasOperand(const Builder& b, NodeId user, Operator op, NodeId operand) {
  return b.applies(user, op) && (b[user].operands[0] == operand || b[user].operands[1] == operand);
}

NodeId simplifyLogical(Builder& b, Operator op, NodeId x, NodeId y) {
  const bool decisive = op == LogicalOr;
  const Operator dual = op == LogicalOr ? LogicalAnd : LogicalOr;
  if (x == y) return x;
  if (contradict(b, x, y)) return b.boolean(decisive);
  for (auto [p, q] : {std::pair(x, y), std::pair(y, x)}) {
    if (auto truth = b.integerOf(p)) return (*truth != 0) == decisive ? p : q;
    if (hasOperand(b, q, dual, p)) return p;
    if (hasOperand(b, q, op, p)) return q;
  }
  const bool sameStart = b.applies(x, dual) && b.applies(y, dual) && b[x].operands[0] == b[y].operands[0];
  if (sameStart && contradict(b, b[x].operands[1], b[y].operands[1])) return b[x].operands[0];
  return {};
}

NodeId simplifyNot(Builder& b, NodeId x) {
  if (b.applies(x, Not)) return b[x].operands[0];
  if (hasOpposite(b, b[x])) return b.apply(*opposite(b[x].op), b[x].operands);
  return {};
}

// (x + c) + d and the like become one addition, so that shifted copies of an array meet.
NodeId simplifyOffset(Builder& b, Operator op, NodeId x, int64_t amount) {
  if (!b.applies(x, Add) && !b.applies(x, Sub)) return {};
  const NodeId base = b[x].operands[0];
  const auto inner = b.integerOf(b[x].operands[1]);
  if (!inner) return {};
  const auto signedAmount = [](Operator with, int64_t n) {
    return with == Add ? static_cast<uint64_t>(n) : 0 - static_cast<uint64_t>(n);
  };
  const uint64_t total = signedAmount(b[x].op, *inner) + signedAmount(op, amount);
  const bool negative = static_cast<int64_t>(total) < 0;
  return b.applyWith(negative ? Sub : Add, base, static_cast<int64_t>(negative ? 0 - total : total));
}

NodeId simplifyInteger(Builder& b, const Node& node) {
  const Operator op = node.op;
  const NodeId x = node.operands[0];
  const NodeId y = node.operands[1];
  const auto among = [op](std::initializer_list<Operator> ops) { return std::count(ops.begin(), ops.end(), op) != 0; };
  const auto left = b.integerOf(x);
  const auto right = b.integerOf(y);
  if (x == y) {
    if (among({And, Or, Min, Max})) return x;
    if (among({Sub, Xor, AndNot, Ne, Lt, Gt})) return b.integer(0, node.kind);
    if (among({Eq, Le, Ge})) return b.boolean(true);
  }
  if (right == 0 && among({Add, Sub, Or, Xor, AndNot, Shl, Shr})) return x;
  if (left == 0 && among({Add, Or, Xor})) return y;
  if ((left == 0 || right == 0) && among({Mul, And, Div, Rem})) return b.integer(0, node.kind);
  if (right == 1 && among({Mul, Div})) return x;
  if (right == 1 && op == Rem) return b.integer(0, node.kind);
  if (left == 1 && op == Mul) return y;
  if (right && among({Add, Sub})) return simplifyOffset(b, op, x, *right);
  return {};
}

NodeId simplifyApply(Builder& b, const Node& node) {
  const Kind kind = b.kindOf(node.operands[0]);
  if (node.op == Plus) return node.operands[0];
  if (!is(kind, kInteger | kBoolean)) return {};
  std::vector<int64_t> values;
  for (NodeId operand : node.operands) {
    if (auto value = b.integerOf(operand)) values.push_back(*value);
  }
  if (values.size() == node.operands.size()) return b.integer(applyInteger(node.op, kind, values), node.kind);
  if (node.op == Not) return simplifyNot(b, node.operands[0]);
  if (node.op == LogicalAnd || node.op == LogicalOr) {
    return simplifyLogical(b, node.op, node.operands[0], node.operands[1]);
  }
  return node.operands.size() == 2 ? simplifyInteger(b, node) : NodeId{};
}

NodeId simplifySelect(Builder& b, NodeId condition, NodeId then, NodeId otherwise) {
  if (auto truth = b.integerOf(condition)) return *truth != 0 ? then : otherwise;
  if (then == otherwise) return then;
  if (b.kindOf(then) != Kind::Bool) return {};
  if (b.isFalse(otherwise)) return b.both(condition, then);
  if (b.isTrue(then)) return b.either(condition, otherwise);
  return {};
}

// A sum or a product that only wraps to its elements' kind can be computed in that kind, which fills vectors better.
NodeId wrapEarly(Builder& b, Kind kind, Node reduce) {
  const bool wraps = reduce.reduction == Reduction::Sum || reduce.reduction == Reduction::Prod;
  const Node& element = b[reduce.operands[0]];
  if (!wraps || is(kind, kNarrow) || element.form != Form::Convert || b.kindOf(element.operands[0]) != kind) return {};
  reduce.kind = kind;
  reduce.operands[0] = element.operands[0];
  return b.add(std::move(reduce));
}

NodeId simplifyConvert(Builder& b, Kind kind, NodeId value) {
  const Kind from = b.kindOf(value);
  if (from == kind) return value;
  if (auto number = b.integerOf(value)) {
    if (kind == Kind::Bool) return b.boolean(*number != 0);
    if (is(kind, kInteger)) return b.integer(*number, kind);
  }
  if (b[value].form == Form::Reduce && is(kind, kInteger) && is(from, kInteger) && info(kind).bits < info(from).bits) {
    return wrapEarly(b, kind, b[value]);
  }
  // There and back again through a kind that holds every value.
  if (b[value].form == Form::Convert && b.kindOf(b[value].operands[0]) == kind) {
    const bool sameClass = (is(kind, kInteger) && is(from, kInteger)) || (is(kind, kFloat) && is(from, kFloat));
    const bool wider = info(from).bits > info(kind).bits && !is(from, kNarrow);
    if (sameClass && wider) return b[value].operands[0];
  }
  return {};
}

}  // namespace

NodeId simplify(Builder& builder, const Node& node) {
  switch (node.form) {
    case Form::Apply:
      return simplifyApply(builder, node);
    case Form::Select:
      return simplifySelect(builder, node.operands[0], node.operands[1], node.operands[2]);
    case Form::Convert:
      return simplifyConvert(builder, node.kind, node.operands[0]);
    case Form::Bitcast:
      return builder.kindOf(node.operands[0]) == node.kind ? node.operands[0] : NodeId{};
    case Form::Table: {
      const std::optional<int64_t> at = builder.integerOf(node.operands[0]);
      if (!at) return {};
      return builder.constant(node.kind,
                              *at >= 0 && *at < std::ssize(*node.table) ? (*node.table)[*at] : constant::Bits{});
    }
    case Form::Reduce: {
      const bool nothingTrue = node.reduction == Reduction::Any && builder.isFalse(node.operands[0]);
      return nothingTrue ? node.operands[0] : NodeId{};
    }
    default:
      return {};
  }
}

}  // namespace opc::ir
