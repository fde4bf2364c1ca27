// Decides which assignments share a stage, and drives fusion and the placing of checks.
#include <algorithm>
#include <map>
#include <set>

#include "lower/fuse.h"
#include "lower/passes.h"
#include "lower/statements.h"
#include "lower/storage.h"

namespace opc::lower {
namespace {

using ir::NodeId;
using Role = ir::Buffer::Role;

// A result or an update.
struct Assignment {
  ir::BufferId buffer;
  TermIds indices;
  TermId value;
  TermId guard;
  Span span;
};

std::vector<Assignment> assignmentsOf(const Graph& graph) {
  std::vector<Assignment> assignments;
  auto output = static_cast<uint32_t>(graph.inputs.size());
  for (const TermId result : graph.results) {
    if (result) assignments.push_back({.buffer = {output}, .value = result, .span = graph.terms[result].span});
    ++output;
  }
  for (const Graph::Update& update : graph.updates) {
    if (update.inPlace) continue;
    assignments.push_back({{update.input}, update.indices, update.value, update.guard, update.span});
  }
  return assignments;
}

class StageBuilder {
 public:
  StageBuilder(const Graph& graph, Workspace& work)
      : graph_(graph),
        work_(work),
        assignments_(assignmentsOf(graph)),
        domains_(graph, work.signature),
        faults_(work),
        fuser_(graph, domains_, work, faults_),
        placer_(work, faults_) {}

  CheckedRanges run() {
    addBuffers();
    // In order, so that the bounds that each one gives can simplify those after it.
    for (const Graph::Requirement& each : graph_.requirements) placer_.place(fuser_.elementOf(each.condition).fault);
    addShapes();

    const std::vector<Root> roots = groupAssignments();
    fuser_.store(chooseStorage(graph_, domains_, work_.signature, withVariables(withForward(withScalars(roots)))));
    addStatements(graph_, domains_, work_, faults_, fuser_, [&] { placer_.place(faultOfForward()); });
    FaultId fault;
    for (const Graph::Update& update : graph_.updates) {
      if (update.inPlace) fault = faults_.either(fault, fuser_.residentOf(update.value).fault);
    }
    for (size_t i = 0; i < roots.size(); ++i) {
      if (isAddedByParts(assignments_[i])) {
        std::ranges::move(fuser_.addParts(roots[i].value, assignments_[i].buffer), std::back_inserter(results_));
      } else {
        fault = faults_.either(fault, addWrite(assignments_[i], results_[roots[i].stage]));
      }
    }
    if (graph_.forwardResults.empty()) placer_.place(fault);
    std::erase_if(results_, [](const ir::Stage& stage) { return stage.writes.empty(); });
    appendResults();
    return placer_.checkedRanges();
  }

 private:
  const Graph::Tensor& tensorOf(ir::BufferId id) const {
    return id.index < graph_.inputs.size() ? graph_.inputs[id.index] : graph_.outputs[id.index - graph_.inputs.size()];
  }

  void addBuffers() {
    for (Role role : {Role::Input, Role::Output}) {
      uint32_t position = 0;
      for (const Argument& argument : role == Role::Input ? work_.signature.inputs : work_.signature.outputs) {
        const Graph::Tensor& tensor = tensorOf({work_.kernel.buffers.size()});
        work_.kernel.buffers.add({.role = role,
                                  .name = argument.name,
                                  .kind = tensor.kind,
                                  .argument = position++,
                                  .present = tensor.present,
                                  .batched = isBatched(argument) && !tensor.placeholder,
                                  .summed = tensor.summed});
      }
    }
  }

  void addShapes() {
    for (ir::BufferId id{0}; id.index < work_.kernel.buffers.size(); ++id.index) {
      for (TermId size : tensorOf(id).shape) {
        const NodeId node = size ? fuser_.elementOf(size).value : NodeId{};
        work_.kernel.buffers[id].shape.push_back(node);
      }
    }
  }

  // Whole tensors of one shape share a stage. A part of a `ref`, or a second write to one, gets its own.
  std::vector<Root> groupAssignments() {
    std::vector<Root> roots;
    std::map<std::vector<NodeId>, size_t> byLoops;
    std::set<ir::BufferId> written;
    for (const Assignment& assignment : assignments_) {
      std::vector<NodeId> loops;
      const std::vector<NodeId>& shape = work_.kernel.buffers[assignment.buffer].shape;
      for (NodeId size : std::span(shape).subspan(assignment.indices.size())) {
        loops.push_back(work_.build.index(size, static_cast<uint32_t>(loops.size())));
      }
      const bool shares = written.insert(assignment.buffer).second && assignment.indices.empty();
      const size_t stage = shares ? byLoops.try_emplace(loops, results_.size()).first->second : results_.size();
      roots.push_back({assignment.value, stage, loops.size()});
      if (stage == results_.size()) results_.push_back({.loops = std::move(loops)});
    }
    return roots;
  }

  std::vector<Root> withScalars(std::vector<Root> roots) const {
    for (const Assignment& assignment : assignments_) {
      for (TermId index : assignment.indices) roots.push_back({index, results_.size(), 0});
      if (assignment.guard) roots.push_back({assignment.guard, results_.size(), 0});
    }
    return roots;
  }

  std::vector<NodeId> loopsOver(const std::vector<TermId>& shape) {
    std::vector<NodeId> loops;
    loops.reserve(shape.size());
    for (TermId size : shape)
      loops.push_back(work_.loop(fuser_.elementOf(size).value, static_cast<uint32_t>(loops.size())));
    return loops;
  }

  // Adds a derived op's forward results, each to the stage of its shape, so that checking one needs no Temporary.
  std::vector<Root> withForward(std::vector<Root> roots) {
    size_t unused = results_.size();
    for (const Graph::Array& result : graph_.forwardResults) {
      const auto stage = std::ranges::find(results_, loopsOver(result.shape), &ir::Stage::loops);
      roots.push_back({result.value, stage == results_.end() ? ++unused : static_cast<size_t>(stage - results_.begin()),
                       result.shape.size()});
    }
    return roots;
  }

  // Nothing reads the last value of a `ref` that is a variable.
  std::vector<Root> withVariables(std::vector<Root> roots) const {
    for (const Graph::Update& update : graph_.updates) {
      if (update.inPlace)
        roots.push_back({update.value, results_.size() + 1 + roots.size(), domains_[update.value].rank});
    }
    return roots;
  }

  FaultId faultOfForward() {
    FaultId all;
    for (const Graph::Array& result : graph_.forwardResults) {
      const std::vector<NodeId> loops = loopsOver(result.shape);
      FaultId fault = fuser_.elementOf(result.value, loops).fault;
      for (size_t i = loops.size(); i-- > 0;) fault = faults_.over(loops[i], fault);
      all = faults_.either(all, fault);
    }
    return all;
  }

  bool isAddedByParts(const Assignment& assignment) const {
    const ir::Buffer& buffer = work_.kernel.buffers[assignment.buffer];
    return buffer.summed && !buffer.batched && graph_.terms[assignment.value].form == TermForm::Scatter;
  }

  // The value in the kind that is stored. A derived gradient arrives wide, and a summed one stays wide until the end.
  NodeId asWritten(NodeId value, const ir::Buffer& buffer) {
    const Kind kind = buffer.summed ? wide(buffer.kind) : buffer.kind;
    if (work_.build.kindOf(value) == kind) return value;
    const ir::Node& node = work_.build[value];
    return work_.build.convert(kind, buffer.summed && node.form == ir::Form::Convert ? node.operands[0] : value);
  }

  FaultId addWrite(const Assignment& assignment, ir::Stage& stage) {
    ir::Write write{.buffer = assignment.buffer, .line = work_.lineOf(assignment.span)};
    const Element guard =
        assignment.guard ? fuser_.elementOf(assignment.guard) : Element{work_.build.boolean(true), {}};
    FaultId fault;
    for (TermId term : assignment.indices) {
      const Element index = fuser_.elementOf(term);
      const ir::Buffer& buffer = work_.kernel.buffers[write.buffer];
      const size_t dimension = write.indices.size();
      fault = faults_.either(fault, index.fault);
      fault = faults_.either(
          fault, fuser_.checkIndex(index.value, buffer.shape[dimension], dimension, buffer.name, assignment.span));
      write.indices.push_back(index.value);
    }
    const NodeId enabled = work_.build.both(guard.value, work_.inRange(write.buffer, write.indices));
    if (!work_.build.isTrue(enabled)) write.guard = enabled;
    write.indices.insert(write.indices.end(), stage.loops.begin(), stage.loops.end());

    Element element = fuser_.elementOf(assignment.value, stage.loops);
    for (size_t i = stage.loops.size(); i-- > 0;) element.fault = faults_.over(stage.loops[i], element.fault);
    write.value = asWritten(element.value, work_.kernel.buffers[write.buffer]);
    write.accumulate = work_.kernel.buffers[write.buffer].summed;
    stage.writes.push_back(std::move(write));
    return faults_.either(guard.fault, faults_.guarded(guard.value, faults_.either(fault, element.fault)));
  }

  // The `ref`s are written last, when nothing can fail any more. Checks over an output's loops run along with it.
  void appendResults() {
    const auto onlyOutputs = [&](const ir::Stage& stage) {
      return std::all_of(stage.writes.begin(), stage.writes.end(), [&](const ir::Write& write) {
        return work_.kernel.buffers[write.buffer].role == Role::Output;
      });
    };
    std::stable_partition(results_.begin(), results_.end(), onlyOutputs);
    std::vector<ir::Stage>& stages = work_.kernel.stages;
    for (ir::Stage& stage : results_) {
      const bool followsChecks = !stages.empty() && stages.back().writes.empty() && stages.back().steps.empty() &&
                                 stages.back().loops == stage.loops;
      if (followsChecks && (stage.loops.empty() || onlyOutputs(stage))) {
        stages.back().writes = std::move(stage.writes);
      } else {
        stages.push_back(std::move(stage));
      }
    }
  }

  const Graph& graph_;
  Workspace& work_;
  std::vector<Assignment> assignments_;
  Domains domains_;
  Faults faults_;
  Fuser fuser_;
  CheckPlacer placer_;
  std::vector<ir::Stage> results_;
};

}  // namespace

CheckedRanges buildStages(const Graph& graph, Workspace& work) { return StageBuilder(graph, work).run(); }

}  // namespace opc::lower
