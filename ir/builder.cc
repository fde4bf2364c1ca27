#include "ir/builder.h"

#include <tuple>

#include "ir/hash.h"
#include "ir/integer.h"

namespace opc::ir {
namespace {

auto identityOf(const Node& node) {
  return std::tie(node.form, node.kind, node.op, node.reduction, node.proven, node.running, node.number, node.version,
                  node.buffer, node.bits, node.operands, node.table);
}

size_t hashOf(const Node& node) {
  size_t hash = hashAll(node.form, node.kind, node.op, node.reduction, node.number, node.version, node.buffer,
                        node.bits.real, node.bits.imag);
  for (NodeId operand : node.operands) hash = hashAll(hash, operand);
  return hash;
}

}  // namespace

Builder::Builder(Kernel& kernel) : kernel_(kernel) {
  for (NodeId id{0}; id.index < kernel.nodes.size(); ++id.index) byHash_.emplace(hashOf(kernel.nodes[id]), id);
}

std::optional<int64_t> Builder::integerOf(NodeId id) const {
  const Node& node = (*this)[id];
  if (node.form != Form::Constant || !is(node.kind, kInteger | kBoolean)) return std::nullopt;
  return wrapTo(node.kind, node.bits.real);
}

NodeId Builder::add(Node node) {
  const std::string name = std::exchange(node.name, {});
  const uint32_t line = std::exchange(node.line, 0);
  NodeId id = simplify(*this, node);
  if (!id) id = intern(std::move(node));
  label(id, name, line);
  return id;
}

NodeId Builder::intern(Node node) {
  const size_t hash = hashOf(node);
  for (auto [it, end] = byHash_.equal_range(hash); it != end; ++it) {
    if (identityOf((*this)[it->second]) == identityOf(node)) return it->second;
  }
  return byHash_.emplace(hash, kernel_.nodes.add(std::move(node)))->second;
}

void Builder::label(NodeId id, std::string_view name, uint32_t line) {
  Node& node = kernel_.nodes[id];
  if (node.form == Form::Constant) return;
  if (node.name.empty()) node.name = name;
  if (node.line == 0) node.line = line;
}

NodeId Builder::constant(Kind kind, constant::Bits bits) {
  return intern({.form = Form::Constant, .kind = kind, .bits = bits});
}

NodeId Builder::integer(int64_t value, Kind kind) { return constant(kind, {bitsOf(kind, value)}); }

NodeId Builder::index(NodeId extent, uint32_t number) {
  return intern({.form = Form::Index, .kind = Kind::Int64, .number = number, .operands = {extent}});
}

NodeId Builder::load(BufferId buffer, std::vector<NodeId> indices, bool proven) {
  return intern({.form = Form::Load,
                 .kind = kernel_.buffers[buffer].kind,
                 .proven = proven || indices.empty(),
                 .buffer = buffer,
                 .operands = std::move(indices)});
}

NodeId Builder::apply(Operator op, std::vector<NodeId> operands) {
  const Kind kind = resultKind(op, kindOf(operands[0]));
  return add({.form = Form::Apply, .kind = kind, .op = op, .operands = std::move(operands)});
}

NodeId Builder::select(NodeId condition, NodeId then, NodeId otherwise) {
  return add({.form = Form::Select, .kind = kindOf(then), .operands = {condition, then, otherwise}});
}

NodeId Builder::convert(Kind kind, NodeId value) {
  return add({.form = Form::Convert, .kind = kind, .operands = {value}});
}

NodeId Builder::reduce(Reduction reduction, NodeId element, NodeId filter, const std::vector<NodeId>& indexes) {
  Node node{.form = Form::Reduce,
            .kind = info(reduction).givesIndex ? Kind::Int64 : kindOf(element),
            .reduction = reduction,
            .operands = {element, filter}};
  node.operands.insert(node.operands.end(), indexes.begin(), indexes.end());
  return add(std::move(node));
}

}  // namespace opc::ir
