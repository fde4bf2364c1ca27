#include "ir/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "ir/integer.h"
#include "ir/walk.h"

namespace opc::ir {
namespace {

std::string constantText(Kind kind, constant::Bits bits) {
  if (is(kind, kBoolean)) return bits.real != 0 ? "true" : "false";
  if (is(kind, kUnsigned)) return std::to_string(bits.real);
  if (is(kind, kInteger)) return std::to_string(wrapTo(kind, bits.real));
  if (is(kind, kNarrow)) return fmt::format("{}({:#x})", name(kind), bits.real);
  if (is(kind, kComplex)) {
    return fmt::format("({}, {})", constantText(partOf(kind), {bits.real}), constantText(partOf(kind), {bits.imag}));
  }
  if (info(kind).bits == 32) return fmt::format("{:#}f", std::bit_cast<float>(static_cast<uint32_t>(bits.real)));
  return fmt::format("{:#}", std::bit_cast<double>(bits.real));
}

class Printer {
 public:
  Printer(const Kernel& kernel, const Signature& signature) : kernel_(kernel), signature_(signature), reach_(kernel) {}

  std::string run() && {
    text_ = "kernel " + signature_.name;
    for (size_t i = 0; i < kernel_.types.size(); ++i) {
      if (kernel_.types[i] == Kind::Invalid) continue;
      text_ += fmt::format(" {}={}", signature_.attributes[i].name, name(kernel_.types[i]));
    }
    text_ += '\n';
    for (BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) printBuffer(id);
    for (const Check& check : kernel_.preconditions) printCheck(check);
    for (const Stage& stage : kernel_.stages) printStage(stage);
    return std::move(text_);
  }

 private:
  std::string bufferName(BufferId id, uint32_t version = 0) const {
    const Buffer& buffer = kernel_.buffers[id];
    const std::string text = buffer.isArgument() ? buffer.name : fmt::format("{}.{}", buffer.name, id.index);
    return version == 0 ? text : fmt::format("{}@{}", text, version);
  }

  // How users of the node show it.
  std::string reference(NodeId id) const {
    if (!id) return "?";
    const Node& node = kernel_.nodes[id];
    if (node.form == Form::Constant) return constantText(node.kind, node.bits);
    if (node.form == Form::Attribute && node.operands.empty()) return signature_.attributes[node.number].name;
    if (node.form == Form::Size)
      return node.number < signature_.sizeNames.size() ? signature_.sizeNames[node.number] : node.name;
    return fmt::format("%{}", id.index);
  }

  std::string list(std::span<const NodeId> ids) const {
    std::vector<std::string> texts;
    for (NodeId id : ids) texts.push_back(reference(id));
    return fmt::format("{}", fmt::join(texts, ", "));
  }

  std::string definition(const Node& node) const {
    const std::span<const NodeId> operands = node.operands;
    switch (node.form) {
      case Form::Index:
        return fmt::format("index {} below {}", node.number, list(operands));
      case Form::Step:
        return fmt::format("step {} below {}", node.number, list(operands));
      case Form::Position:
        return fmt::format("position({})", list(operands));
      case Form::Load:
        return fmt::format("{}{}[{}]{}", node.running ? "running " : "", bufferName(node.buffer, node.version),
                           list(operands), node.proven ? "" : " or 0");
      case Form::Apply:
        if (info(node.op).notation != Notation::Infix)
          return fmt::format("{}({})", info(node.op).spelling, list(operands));
        return fmt::format("{} {} {}", reference(operands[0]), info(node.op).spelling, reference(operands[1]));
      case Form::Select:
        return fmt::format("select({})", list(operands));
      case Form::Convert:
        return fmt::format("convert({})", list(operands));
      case Form::Bitcast:
        return fmt::format("bitcast({})", list(operands));
      case Form::Reduce:
        return fmt::format("{}({} for {} if {})", info(node.reduction).spelling, reference(operands[0]),
                           list(operands.subspan(2)), reference(operands[1]));
      case Form::Table:
        return fmt::format("table of {}[{}]", node.table->size(), list(operands));
      case Form::Attribute:
        return operands.empty() ? "" : fmt::format("{}[{}]", signature_.attributes[node.number].name, list(operands));
      case Form::Constant:
      case Form::Size:
        break;
    }
    return {};
  }

  void define(NodeId root) {
    std::vector<NodeId> fresh;
    if (root) reach_.from(root, [&](NodeId id) { fresh.push_back(id); });
    std::sort(fresh.begin(), fresh.end());
    for (NodeId id : fresh) {
      const Node& node = kernel_.nodes[id];
      const std::string text = definition(node);
      if (text.empty()) continue;
      text_ += fmt::format("    %{} {} = {}{}{}\n", id.index, name(node.kind), text, node.name.empty() ? "" : "  // ",
                           node.name);
    }
  }

  void printBuffer(BufferId id) {
    constexpr std::string_view kRoles[] = {"input", "output", "temporary", "snapshot"};
    const Buffer& buffer = kernel_.buffers[id];
    for (NodeId size : buffer.shape) define(size);
    text_ +=
        fmt::format("  {} {} {}[{}{}{}]{}\n", kRoles[static_cast<size_t>(buffer.role)], bufferName(id),
                    name(buffer.kind), buffer.batched ? "..." : "", buffer.batched && !buffer.shape.empty() ? ", " : "",
                    list(buffer.shape), buffer.present ? "" : " = nil");
  }

  void printCheck(const Check& check) {
    forEachNodeOfCheck(check, [&](NodeId id) { define(id); });
    text_ += fmt::format("  fault if {}: \"{}\" ({})\n", reference(check.failed), check.text, list(check.values));
  }

  void printStage(const Stage& stage) {
    text_ += fmt::format("stage over [{}]{}{}\n", list(stage.loops),
                         stage.steps.empty() ? "" : fmt::format(" at each step of [{}]", list(stage.steps)),
                         kernel_.batch ? fmt::format(" in launch {}", stage.launch) : "");
    forEachNodeOfStage(stage, [&](NodeId id) { define(id); });
    if (stage.stop) text_ += fmt::format("  stop if {}\n", reference(stage.stop));
    for (const Check& check : stage.checks) printCheck(check);
    for (const Write& write : stage.writes) {
      text_ += fmt::format("  store {}[{}] {} {}{}\n", bufferName(write.buffer, write.version), list(write.indices),
                           write.accumulate ? "+=" : "=", reference(write.value),
                           write.guard ? " if " + reference(write.guard) : "");
      if (write.routine == Routine::Order) {
        text_ += fmt::format("  then order its rows, with {}\n", bufferName(write.spare));
      } else if (write.hasRoutine()) {
        text_ += fmt::format("  then scan its rows by {}{}\n", info(write.reduction).spelling,
                             write.routine == Routine::BackwardScan ? ", backward" : "");
      }
    }
  }

  const Kernel& kernel_;
  const Signature& signature_;
  Reach reach_;
  std::string text_;
};

}  // namespace

std::string print(const Kernel& kernel, const Signature& signature) { return Printer(kernel, signature).run(); }

}  // namespace opc::ir
