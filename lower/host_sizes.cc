#include "lower/host_sizes.h"

#include <algorithm>
#include <map>

#include "graph/lists.h"
#include "lower/rewrite.h"
#include "lower/size_builder.h"
#include "signature/gradient.h"
#include "signature/members.h"
#include "support/mapped.h"

namespace opc::lower {
namespace {

bool hasDimension(const Signature& signature, bool (*test)(const Dimension&)) {
  return std::ranges::any_of(argumentsOf(signature), [&](const Argument* argument) {
    return argument->shape && std::ranges::any_of(argument->shape->dimensions, test);
  });
}

class Separator {
 public:
  Separator(Graph& graph, const Signature& body, const Signature& op)
      : graph_(graph),
        body_(body),
        op_(op),
        program_(host_.program),
        builder_(graph, body, op.attributes.size(), program_.nodes) {}

  HostSizes run() && {
    const std::vector<uint32_t> lists = findLists(graph_, body_);
    for (const Graph::Requirement& each : graph_.requirements) {
      if (lists[each.condition.index] == kNoList) addRequirement(each.condition);  // a round checks any other
    }
    addShapes();
    for (const std::string& name : op_.sizeLists)
      program_.results.push_back(
          {builder_.attributeList(op_.attributes.size() + program_.results.size()), false, name});
    const bool hasHostTerms = std::ranges::any_of(graph_.terms, isByHost);
    if (hasHostTerms) replaceHostTerms();
    program_.always =
        hasHostTerms || hasDimension(op_, [](const Dimension& d) { return d.run || d.each || !d.binds.empty(); });
    const auto isComputed = [&](const ir::SizeNode& node) { return node.form > ir::SizeNode::Form::Size; };
    if (!program_.always && program_.requirements.empty() && std::ranges::none_of(program_.nodes, isComputed))
      program_ = {};
    return std::move(host_);
  }

 private:
  ir::SizeId wholeNodeOf(TermId id) {
    const ir::SizeId node = builder_.nodeOf(id);
    if (!builder_.isWhole(node)) throw SizeTooComplex{graph_.terms[id].span};
    return node;
  }

  bool showsLists(const Term& require) const {
    return std::ranges::any_of(require.operands, [&](TermId id) { return !graph_.terms[id].shape.empty(); });
  }

  void addRequirement(TermId id) {
    const Term& require = graph_.terms[id];
    const bool own = isByHost(graph_.terms[require.operands[0]]) || showsLists(require);
    const ir::SizeId node = own ? wholeNodeOf(id) : builder_.nodeOf(id);
    if (builder_.isConstant(node)) return;
    program_.requirements.push_back(node);
    if (own) program_.ownRequirements.push_back(node);
  }

  std::vector<ir::SizeId> shapeOf(const Graph::Tensor& tensor, const Argument& declared) {
    std::vector<ir::SizeId> shape;
    for (size_t d = 0; d < tensor.shape.size(); ++d) {
      const Dimension& dimension = declared.shape->dimensions[d];
      const TermId list = d < tensor.lists.size() ? tensor.lists[d] : TermId{};
      const TermId size = dimension.form == Dimension::Form::Unknown ? TermId{} : tensor.shape[d];
      shape.push_back(list                       ? wholeNodeOf(list)
                      : !size                    ? ir::SizeId{}
                      : !dimension.binds.empty() ? wholeNodeOf(size)
                                                 : builder_.nodeOf(size));
      if (size && isByHost(graph_.terms[size]))
        dimensions_.emplace(size, list ? graph_.terms[list].name : graph_.terms[size].name);
    }
    return shape;
  }

  // The tensors of a derivative are shaped as those of its op.
  void addShapes() {
    std::vector<std::vector<ir::SizeId>>& shapes = program_.shapes;
    for (size_t i = 0; i < graph_.inputs.size(); ++i) shapes.push_back(shapeOf(graph_.inputs[i], body_.inputs[i]));
    for (size_t i = 0; i < graph_.outputs.size(); ++i) shapes.push_back(shapeOf(graph_.outputs[i], body_.outputs[i]));
    if (op_.derivation == Derivation::None) return;
    shapes =
        mapped<std::vector<ir::SizeId>>(modelsOf(body_, op_.derivation), [&](size_t model) { return shapes[model]; });
  }

  // A requirement that the kernel could check stays, since it tells what is in range. It never fails there.
  void leaveOwnRequirements() {
    std::erase_if(graph_.requirements, [&](const Graph::Requirement& each) {
      Term& require = graph_.terms[each.condition];
      if (showsLists(require)) {
        require.operands.resize(1);
        graph_.messages[require.number] = "a requirement does not hold";
      }
      return isByHost(graph_.terms[require.operands[0]]);
    });
  }

  // Those that the kernel reads. A hand-written one may ask for any list that has a name.
  TermIds findWanted() const {
    std::vector<bool> used(graph_.terms.size());
    const auto use = [&](TermId id) {
      if (id) used[id.index] = true;
    };
    forEachRootTerm(graph_, use);
    TermIds wanted;
    for (uint32_t at = graph_.terms.size(); at-- > 0;) {
      const Term& term = graph_.terms[{at}];
      if (!used[at] && (op_.hasBody || !isByHost(term) || term.shape.empty() || term.name.empty())) continue;
      std::ranges::for_each(term.shape, use);
      if (isByHost(term)) {
        wanted.push_back({at});
      } else {
        std::ranges::for_each(term.operands, use);
      }
    }
    std::ranges::reverse(wanted);
    return wanted;
  }

  void replaceHostTerms() {
    host_.graph = graph_;
    leaveOwnRequirements();
    for (auto* tensors : {&graph_.inputs, &graph_.outputs}) {
      for (Graph::Tensor& tensor : *tensors) tensor.lists.clear();
    }
    host_.terms = findWanted();
    for (const TermId id : host_.terms) {
      const bool isSize = dimensions_.contains(id);  // so it is never negative
      const std::string_view name = isSize ? dimensions_[id] : graph_.terms[id].name;
      program_.results.push_back({wholeNodeOf(id), isSize, std::string(name.empty() ? "size" : name)});
    }
    auto sizes = static_cast<uint32_t>(op_.sizeNames.size());
    auto attributes = static_cast<uint32_t>(body_.attributes.size());
    for (const TermId id : host_.terms) {
      Term read = graph_.terms[id];
      read.form = dimensions_.contains(id) ? TermForm::Size : TermForm::Attribute;
      read.number = dimensions_.contains(id) ? sizes++ : attributes++;
      read.operands.clear();
      graph_.terms[id] = read.shape.empty() ? std::move(read) : listOf(std::move(read));
    }
    readItemsDirectly();
    reorder(graph_, body_);
  }

  // So that they stay uniform.
  void readItemsDirectly() {
    for (TermId id{0}; id.index < graph_.terms.size(); ++id.index) {
      Term& term = graph_.terms[id];
      if (term.form != TermForm::Subscript ||
          !std::binary_search(host_.terms.begin(), host_.terms.end(), term.operands[0]))
        continue;
      const TermId position = term.operands[1];
      term = graph_.terms[graph_.terms[term.operands[0]].operands[0]];
      term.operands = {position};
    }
  }

  Term listOf(Term item) {
    Term list = item;
    const TermId index =
        graph_.terms.add({.form = TermForm::Index, .kind = Kind::Int64, .operands = item.shape, .span = item.span});
    item.operands = {index};
    item.shape.clear();
    list.form = TermForm::Build;
    list.number = 0;
    list.operands = {graph_.terms.add(std::move(item)), index};
    return list;
  }

  Graph& graph_;
  const Signature& body_;
  const Signature& op_;
  HostSizes host_;
  ir::SizeProgram& program_;
  SizeBuilder builder_;
  std::map<TermId, std::string_view> dimensions_;  // the host's terms that are sizes of tensors, with their names
};

}  // namespace

HostSizes separateHostSizes(Graph& graph, const Signature& body, const Signature& op) {
  const auto needsProgram = [](const Dimension& d) { return d.form != Dimension::Form::Name || d.run || d.each; };
  if (graph.requirements.empty() && !hasDimension(op, needsProgram) && std::ranges::none_of(graph.terms, isByHost))
    return {};
  return Separator(graph, body, op).run();
}

Signature withResults(Signature signature, const Signature& op, const ir::SizeProgram& program) {
  signature.attributes = op.attributes;
  signature.sizeNames = op.sizeNames;
  for (const auto& [node, isSize, name] : program.results) {
    const ir::SizeNode& value = program.nodes[node];
    const bool isList = value.form >= ir::SizeNode::Form::BoundList;
    if (isSize) {
      signature.sizeNames.push_back(name);
    } else {
      signature.attributes.push_back({.name = name, .type = {.kind = Kind::Int64, .list = isList}});
    }
  }
  return signature;
}

}  // namespace opc::lower
