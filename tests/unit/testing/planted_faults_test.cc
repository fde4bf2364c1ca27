// `opc test` must see a mistake of each pass of lowering. Each is planted in a right graph or kernel, as that pass
// could have left it, and the kernels are then compiled and tested as the command does it.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <functional>

#include "checked.h"
#include "testing/tester.h"

namespace opc::testing {
namespace {

using ir::Form;
using ir::Kernel;
using ir::Node;

struct Plant {
  std::string name;
  std::string op;
  std::string words;  // of the report
  std::function<void(Kernel&)> inKernel;
  std::function<void(Graph&)> inGraph;
};

std::function<void(Kernel&)> inEachNode(const std::function<void(Kernel&, Node&)>& change) {
  return [=](Kernel& kernel) {
    for (ir::NodeId id{0}; id.index < kernel.nodes.size(); ++id.index) change(kernel, kernel.nodes[id]);
  };
}

std::vector<Plant> plants() {
  return {
      {"SwappedArguments", "(a, b int32[...]) (y int32[...]) { y = less(a, b) }", "but should be", nullptr,
       [](Graph& graph) {
         for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
           if (graph.terms[id].form == TermForm::Call) std::ranges::reverse(graph.terms[id].operands);
         }
       }},
      {"LimitedWhereItCounts", "(n int8[...]) (y int64[...]) { y = select(n < 100, sum(k for k in n), 0) }",
       "but should be", inEachNode([](Kernel& kernel, Node& node) {
         if (node.form == Form::Select && kernel.nodes[node.operands[1]].form != Form::Reduce)
           std::swap(node.operands[1], node.operands[2]);
       })},
      {"WrongStableForm", "(x float32[...]) (y float32[...]) { y = log1p(exp(x)) }", "but should be",
       inEachNode([](Kernel&, Node& node) { node.op = node.op == Operator::Gt ? Operator::Lt : node.op; })},
      {"WrongIndexInFusion", "(x int32[N, N]) (y int32[N, N]) { y = [(x + 1)[j, i] for i in N, j in N] }",
       "but should be", inEachNode([](Kernel&, Node& node) {
         if (node.form == Form::Load) std::ranges::reverse(node.operands);
       })},
      {"DroppedCheck", "(x int32[D], at int64[N]) (y int32[N]) { y = x[at] }", "should fail with `index ",
       [](Kernel& kernel) {
         for (ir::Stage& stage : kernel.stages) stage.checks.clear();
       }},
      {"DroppedPrecondition", "(x int32[D], n int8[]) (y int32[D]) { y = x / int32(n % 2) }",
       "should fail with `integer division by zero", [](Kernel& kernel) { kernel.preconditions.clear(); }},
      {"DroppedRequirement", "(x int32[D]) (y int32[D]) { require D % 2 == 0, \"even\"; y = x }",
       "should fail with `even", [](Kernel& kernel) { kernel.preconditions.clear(); }},
      {"UnguardedCheck", "(a, b int8[...]) (y int8[...]) { y = select(a > 0, a / b, 0) }", "fails, but should not",
       [](Kernel& kernel) {
         for (ir::Check& check : kernel.stages[0].checks) check.failed = kernel.nodes[check.failed].operands[1];
       }},
      {"WrongMessage", "(x int32[M, N], i, j int64[...]) (y int32[...]) { y = x[i, j] }", "it fails with `",
       [](Kernel& kernel) { std::swap(kernel.stages[0].checks[0].text, kernel.stages[0].checks[1].text); }},
      {"FalseProof", "(x int32[D]) (y int32[D]) { y = [select(i + 1 < D, x[i + 1], 0) for i in D] }", "is wrong",
       inEachNode([](Kernel&, Node& node) { node.proven = node.form == Form::Load; })},
      {"MissingSnapshot", "(at uint8[...], ref t int32[3]) (y int32[...]) { y = t[at % 3]; t[at % 3] = int32(at) }",
       "but should be", inEachNode([](Kernel& kernel, Node& node) {
         if (node.buffer && kernel.buffers[node.buffer].role == ir::Buffer::Role::Snapshot) node.buffer = {1};
       })},
      {"NeedlessSnapshot", "(at uint8[...], ref t int32[3]) { t[at % 3] = t[at % 3] + 1 }", "but should be",
       [](Kernel& kernel) {
         ir::Buffer copy = kernel.buffers[{1}];
         copy.role = ir::Buffer::Role::Snapshot;
         const ir::BufferId snapshot = kernel.buffers.add(copy);
         inEachNode([&](Kernel&, Node& node) {
           if (std::exchange(node.running, false)) node.buffer = snapshot;
         })(kernel);
       }},
  };
}

TEST(PlantedFaults, AreSeen) {
  const std::string cache = std::filesystem::current_path() / "cache";
  setenv("XDG_CACHE_HOME", cache.c_str(), 1);
  setenv("CXXFLAGS", "-O0", 1);
  setenv("OPC_ISA", "baseline", 1);
  const std::vector<Plant> all = plants();
  std::string text = "func less(a, b int32) int32 { return a - b }\n";
  for (const Plant& plant : all) text += fmt::format("op {}{}\n", plant.name, plant.op);
  Checked source(text);
  ASSERT_EQ(source.diagnostics.errorCount(), 0);

  check::Package planted = source.package;
  std::deque<Graph> graphs;
  for (size_t i = 0; i < all.size(); ++i) {
    const Graph*& instance = planted.ops[i].instances[0];
    if (all[i].inGraph) all[i].inGraph(graphs.emplace_back(*instance));
    if (all[i].inGraph) instance = &graphs.back();
  }
  ir::Module module = source.lower(planted);
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].inKernel) all[i].inKernel(module.ops[i].kernels[0]);
  }

  const toolchain::NativeModule native(module, {.kernels = {&hostTarget(), backend::InstructionSets::Allowed}});
  const Conditions conditions{.target = &hostTarget(), .isas = instructionSetsOf(hostTarget(), Device::Cpu), .seed = 1};
  for (size_t op = 0; op < module.ops.size(); ++op) {
    SCOPED_TRACE(module.ops[op].signature.name);
    Diagnostics found;
    EXPECT_FALSE(testOp(module, native, op, source.package.ops[op], {}, conditions, found).passed);
    for (const Diagnostic& each : found.all())
      EXPECT_NE(each.message.find(all[op].words), std::string::npos) << each.message;
  }
}

}  // namespace
}  // namespace opc::testing
