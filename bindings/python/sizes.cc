#include "bindings/python/sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/mapped.h"

namespace opc::bindings::python {
namespace {

// This bounds the depth too, to less than the brackets that Python can nest.
constexpr size_t kMostNodes = 150;

class FormulaWriter {
 public:
  FormulaWriter(const Signature& signature, const ir::Kernel& kernel, std::string_view module)
      : signature_(signature), kernel_(kernel), module_(module) {}

  std::string write(ir::NodeId id) {
    if (!id || ++visited_ > kMostNodes) return "";
    const ir::Node& node = kernel_.nodes[id];
    if (!is(node.kind, kInteger | kBoolean)) return "";
    const auto operands = mapped<std::string>(node.operands, [&](ir::NodeId operand) { return write(operand); });
    if (std::ranges::any_of(operands, &std::string::empty)) return "";
    if (node.form == ir::Form::Attribute) return attribute(node, operands);
    if (node.kind != Kind::Int64 && node.kind != Kind::Bool) return "";
    switch (node.form) {
      case ir::Form::Constant:
        if (node.kind == Kind::Bool) return node.bits.real != 0 ? "True" : "False";
        return std::to_string(static_cast<int64_t>(node.bits.real));
      case ir::Form::Size:
        return fmt::format("s[{}]", node.number);
      case ir::Form::Select:
        return fmt::format("({} if {} else {})", operands[1], operands[0], operands[2]);
      case ir::Form::Convert:
        if (node.kind == Kind::Bool) return fmt::format("({} != 0)", operands[0]);
        return kernel_.nodes[node.operands[0]].kind == Kind::Bool ? fmt::format("(1 if {} else 0)", operands[0])
                                                                  : operands[0];
      case ir::Form::Apply:
        return apply(node.op, operands);
      default:
        return "";
    }
  }

 private:
  std::string attribute(const ir::Node& node, const std::vector<std::string>& index) const {
    const std::string value = fmt::format("a[{}]", node.number);
    if (!index.empty()) return fmt::format("{}.item({}, {})", module_, value, index[0]);
    return signature_.attributes[node.number].type.list ? fmt::format("len({})", value) : value;
  }

  std::string apply(Operator op, const std::vector<std::string>& x) const {
    const auto infix = [&](std::string_view spelling) { return fmt::format("({} {} {})", x[0], spelling, x[1]); };
    const auto call = [&](std::string_view name) { return fmt::format("{}.{}({}, {})", module_, name, x[0], x[1]); };
    using enum Operator;
    switch (op) {
      case Add:
      case Sub:
      case Mul:
      case Eq:
      case Ne:
      case Lt:
      case Le:
      case Gt:
      case Ge:
        return infix(info(op).spelling);
      case LogicalAnd:
        return infix("and");
      case LogicalOr:
        return infix("or");
      case Div:
        return call("divide");
      case Rem:
        return call("remainder");
      case Min:
        return call("minimum");
      case Max:
        return call("maximum");
      case Shl:
      case Shr:
        return fmt::format("({} {} 2 ** {}.minimum({}, 63))", x[0], op == Shl ? "*" : "//", module_, x[1]);
      case Neg:
        return fmt::format("(-{})", x[0]);
      case Not:
        return fmt::format("(not {})", x[0]);
      case Abs:
        return fmt::format("abs({})", x[0]);
      default:
        return "";
    }
  }

  const Signature& signature_;
  const ir::Kernel& kernel_;
  std::string_view module_;
  size_t visited_ = 0;
};

}  // namespace

std::string sizeFormula(const ir::Op& op, size_t output, size_t dimension, std::string_view module) {
  const ir::BufferId buffer = {static_cast<uint32_t>(op.signature.inputs.size() + output)};
  std::string common;
  for (const ir::Kernel& kernel : op.kernels) {
    std::string formula = FormulaWriter(op.signature, kernel, module).write(kernel.buffers[buffer].shape[dimension]);
    if (formula.empty() || (!common.empty() && formula != common)) return "";
    common = std::move(formula);
  }
  return common;
}

}  // namespace opc::bindings::python
