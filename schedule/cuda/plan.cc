#include "schedule/cuda/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/costs.h"
#include "ir/walk.h"
#include "schedule/cuda/passes.h"
#include "schedule/needs.h"
#include "support/dump.h"

namespace opc::schedule::cuda {
namespace {

using ir::BufferId;
using ir::NodeId;

class Planner {
 public:
  Planner(Plan& plan, const Signature& signature)
      : plan_(plan),
        signature_(signature),
        kernel_(*plan.kernel),
        draft_(kernel_, static_cast<uint32_t>(signature.sizeNames.size())) {}

  void run(bool hasBatch, bool readsPosition) {
    draft_.hasBatch = hasBatch;
    plan_.writesShared = Usage(kernel_, kernel_.stages).writesShared();
    for (const NodeId size : dimensionsOf(kernel_, false)) draft_.fetched.merge(draft_.inputsOf(size));
    plan_.fetched.assign(draft_.fetched.begin(), draft_.fetched.end());
    splitStages();
    const bool checksArguments = movePreconditions();
    splitSearches(draft_, ahead_);
    splitSearches(draft_, rest_);
    show("search");
    plan_.sums = placeShares(draft_, rest_);
    hoistReductions(draft_, ahead_);
    show("shares");

    // A launch of Rows adds to totals in registers, so it is planned before gatherSums removes those Writes.
    const bool mayFuse = std::ranges::none_of(rest_, ir::hasState) && std::ranges::none_of(rest_, ir::hasRoutine);
    plan_.rowStages = rest_;
    const Gate gate = checksArguments ? Gate::Any : Gate::None;
    std::optional<Launch> rows = mayFuse ? dealRows(draft_, plan_.rowStages, gate) : std::nullopt;
    plan_.sweepStages = rest_;
    recomputeRows(draft_, plan_.sweepStages);
    std::optional<Launch> sweeps = mayFuse ? dealSweeps(draft_, plan_.sweepStages, gate) : std::nullopt;
    // The next two swap loops or run them in turn, after which a row's Reduce would be repeated or serial.
    hoistReductions(draft_, rest_);
    show("hoist");
    recomputeRows(draft_, rest_);
    show("recompute");
    mergeShifts(draft_, rest_);
    show("shifts");
    orderSharedWrites(draft_, rest_);
    show("order");
    const bool isDerived = signature_.derivation != Derivation::None;
    draft_.sortsInStrips = isDerived;
    if (isDerived && !readsPosition) plan_.batchStrips = chooseBatchStrips(draft_, rest_);
    gatherSums(draft_, rest_, plan_.batchStrips);
    show("gather");
    mergeElements(draft_, rest_);
    show("elements");
    hoistReductions(draft_, rest_);
    show("hoist");
    widenPoints(draft_, rest_);
    show("columns");
    if (splitWrites(draft_, rest_)) rows = sweeps = std::nullopt;  // which would have all those Writes
    show("writes");
    if (isDerived) plan_.strips = cutIntoStrips(draft_, rest_);
    show("strips");

    isFallback_ = sweeps.has_value();
    for (const std::span<const ir::Stage> stages : launchesOf(kernel_)) addLaunch(stages);
    for (Strips& strips : plan_.strips) finish(strips);
    if (plan_.batchStrips) finish(*plan_.batchStrips);
    if (checksArguments) plan_.ahead.front().checksArguments = true;
    for (std::optional<Launch>* launch : {&rows, &sweeps}) {
      if (!*launch || plan_.staged.size() < 2) continue;
      (*launch)->firstStage = static_cast<uint32_t>(ahead_.size());
      finish(plan_.fused.emplace_back(std::move(**launch)));
    }
    plan_.stageCount = static_cast<uint32_t>(ahead_.size() + std::max(rest_.size(), plan_.rowStages.size()));
    plan_.sizeCount = draft_.sizeCount;
    plan_.sizes = placeSizes(kernel_, kernel_.preconditions, dimensionsOf(kernel_, true));
  }

 private:
  // Each check gets its batch element as a last value, which stays right however the loops are rewritten.
  static void addElement(ir::Check& check, NodeId element) {
    constexpr size_t kMostShown = 16;  // a FaultRecord has two words for each
    check.values.resize(std::min(check.values.size(), kMostShown));
    check.values.push_back(element);
  }

  void splitStages() {
    for (ir::Stage& stage : kernel_.stages) {
      for (ir::Check& check : stage.checks) addElement(check, kernel_.batch);
      (draft_.startsWithBatch(stage.loops) ? rest_ : ahead_).push_back(std::move(stage));
    }
  }

  // The C interface has checked those that read no data. Of the others, the GPU checks what the host lacks the data
  // for.
  bool movePreconditions() {
    ir::Stage stage;
    for (ir::Check& check : std::exchange(kernel_.preconditions, {})) {
      if (!draft_.dependence.readsMemory(check.failed)) continue;
      const bool onHost = draft_.isKnown(check.failed) &&
                          std::ranges::all_of(check.values, [&](NodeId id) { return draft_.isKnown(id); });
      if (!onHost) addElement(check, draft_.build.integer(0));
      (onHost ? kernel_.preconditions : stage.checks).push_back(std::move(check));
    }
    if (stage.checks.empty()) return false;
    // A Snapshot is not filled yet, and its `ref` not yet written.
    ir::Copier copier = draft_.copier();
    copier.adjust = [&](ir::Node& node) {
      if (node.buffer) node.buffer = {kernel_.buffers[node.buffer].argument};
    };
    ir::forEachNodeOfStage(stage, [&](NodeId& id) { id = copier.copy(id, {}); });
    ahead_.insert(ahead_.begin(), std::move(stage));
    return true;
  }

  // Puts the stages back into the kernel. Each is a launch, but those of a chain or of a serial loop share one.
  void show(std::string_view pass) {
    kernel_.stages = ahead_;
    kernel_.stages.insert(kernel_.stages.end(), rest_.begin(), rest_.end());
    for (size_t i = 0; i < kernel_.stages.size(); ++i) {
      const bool joins = i > 0 && ((draft_.isChained(kernel_.stages[i - 1]) && draft_.isChained(kernel_.stages[i])) ||
                                   ir::shareSerialLoop(kernel_.stages[i - 1], kernel_.stages[i]));
      kernel_.stages[i].launch = i == 0 ? 0 : kernel_.stages[i - 1].launch + (joins ? 0 : 1);
    }
    draft_.overview.noteStages(kernel_);
    after(pass, kernel_, signature_);
  }

  Gate gateOf(std::span<const ir::Stage> stages) {
    const auto checks = [](const ir::Stage& stage) { return !stage.checks.empty(); };
    const ir::Stage& first = stages.front();
    const bool byElement = draft_.startsWithBatch(first.loops);
    if (draft_.isChained(first) && std::ranges::any_of(stages, checks))
      return Gate::None;  // its sort leaves faulty elements out
    if (!byElement && !needsAll_) {
      const auto readsBatch = [&](const auto& use) { return use.second.read && kernel_.buffers[use.first].batched; };
      needsAll_ = std::ranges::any_of(Usage(kernel_, stages, &draft_.overview).buffers(), readsBatch);
    }
    if (!plan_.hasChecks) return Gate::None;
    const bool checksLater =
        std::any_of(kernel_.stages.begin() + (&first - kernel_.stages.data()), kernel_.stages.end(), checks);
    return needsAll_ || !checksLater ? Gate::Any : byElement ? Gate::Elements : Gate::First;
  }

  void addLaunch(std::span<const ir::Stage> stages) {
    const auto first = static_cast<uint32_t>(stages.data() - kernel_.stages.data());
    Launch& launch =
        (first < ahead_.size() ? plan_.ahead : plan_.staged).emplace_back(dealStages(draft_, stages, gateOf(stages)));
    launch.firstStage = first;
    if (isFallback_ && rest_.size() > 1) launch.hasWhole = false;
    if (std::optional<Launch> tiles = dealTiles(draft_, stages.front(), launch)) {
      launch.tiles = std::make_shared<Launch>(std::move(*tiles));
      launch.tiles->firstStage = first;
      finish(*launch.tiles);
    }
    plan_.hasChecks = plan_.hasChecks || launch.hasChecks;
    for (const auto& [id, written] : launch.schedule.buffers) {
      const bool isShares = std::ranges::count(plan_.sums, id, &Sum::shares) > 0;
      if (!kernel_.buffers[id].isArgument() && !isShares && allocated_.insert(id).second)
        launch.allocated.push_back(id);
      if (written && draft_.sorts.contains(id)) launch.sort = *draft_.sorts.find(id);
      if (written && draft_.expansions.contains(id)) launch.expansion = *draft_.expansions.find(id);
    }
    for (const ir::Stage& stage : stages) addRoutine(launch, stage);
    if (launch.sort) {
      for (const BufferId id : {launch.sort->second.order, launch.sort->second.groups}) {
        allocated_.insert(id);
        launch.allocated.push_back(id);
      }
    }
    if (launch.expansion) {
      allocated_.insert({launch.expansion->second.starts, launch.expansion->second.owners});
      launch.allocated.push_back(launch.expansion->second.starts);
    }
    needsAll_ = needsAll_ || launch.sort || launch.expansion;
    finish(launch);
  }

  // A chain cannot stop for other launches, so its teams run the routine themselves.
  static void addRoutine(Launch& launch, const ir::Stage& stage) {
    if (!ir::hasRoutine(stage)) return;
    const ir::Write& write = stage.writes.front();
    if (launch.dealing != Dealing::Chains) {
      launch.routine = &write;
    } else if (write.spare) {
      launch.views[write.spare] = true;
      launch.allocated.push_back(write.spare);
    }
  }

  void finish(Strips& strips) {
    const auto first = std::ranges::find(plan_.staged, ahead_.size() + strips.first, &Launch::firstStage);
    strips.first = first - plan_.staged.begin();
    std::vector<NodeId> sizes = strips.across;
    sizes.push_back(strips.total);
    strips.sizes = placeSizes(kernel_, {}, sizes, &draft_.overview);
  }

  void finish(BatchStrips& strips) {
    std::erase_if(strips.kept, [&](BufferId id) { return !allocated_.contains(id); });
    std::vector<NodeId> sizes;
    for (const BufferId id : strips.kept) std::ranges::copy(kernel_.buffers[id].shape, std::back_inserter(sizes));
    strips.sizes = placeSizes(kernel_, {}, sizes, &draft_.overview);
  }

  void finish(Launch& launch) {
    std::vector<NodeId> sizes;
    for (const BufferId id : launch.allocated) std::ranges::copy(kernel_.buffers[id].shape, std::back_inserter(sizes));
    if (launch.tiles) sizes.push_back(draft_.extentOf(launch.tiles->outer.back()));
    for (const NodeId loop : launch.outer) sizes.push_back(draft_.extentOf(loop));
    if (launch.mainNest && !launch.schedule.nests[launch.mainNest].alongBatch) {
      std::ranges::copy_if(launch.expectedExtents, std::back_inserter(sizes),
                           [](NodeId size) { return static_cast<bool>(size); });
    }
    if (launch.sort) sizes.push_back(launch.sort->second.limit);
    if (launch.routine != nullptr && launch.routine->spare)
      sizes.push_back(kernel_.buffers[launch.routine->spare].shape.front());
    launch.sizes = placeSizes(kernel_, {}, sizes, &draft_.overview);
    for (const Value& value : launch.schedule.values) {
      const ir::Node& node = kernel_.nodes[value.node];
      if (node.form == ir::Form::Attribute && !node.operands.empty()) plan_.lists[node.number] = node.kind;
    }
    size_t words = draft_.sizeCount + 2 * signature_.attributes.size() + launch.outer.size();
    for (const auto& [id, written] : launch.views)
      words += 2 * kernel_.buffers[id].shape.size() + (kernel_.buffers[id].batched ? 8 : 3);
    launch.indirect = words > cost::kMostArgumentWords;
    dump("deal", launch);
    if (launch.parts.empty()) after("schedule", launch.schedule);
    for (const Launch& part : launch.parts) after("schedule", part.schedule);
  }

  Plan& plan_;
  const Signature& signature_;
  ir::Kernel& kernel_;
  Draft draft_;
  Stages ahead_;
  Stages rest_;
  std::set<BufferId> allocated_;
  bool isFallback_ = false;  // the staged launches serve only a few long rows, and are not worth compiling twice
  bool needsAll_ = false;    // a launch so far has needed the results of all batch elements
};

// A routine takes all rows of its buffer at their full length, though its stage may fill less. What is put in the rest
// comes last in the order, and adds nothing to a sum that runs backward.
void padRows(ir::Kernel& kernel) {
  ir::Builder build(kernel);
  for (ir::Stage& stage : std::exchange(kernel.stages, {})) {
    if (ir::hasRoutine(stage)) {
      const ir::Write& write = stage.writes.front();
      const ir::Buffer& rows = kernel.buffers[write.buffer];
      std::vector<NodeId> room;
      room.reserve(rows.shape.size());
      for (const NodeId size : rows.shape) room.push_back(build.index(size, static_cast<uint32_t>(room.size())));
      const NodeId rest = write.spare ? build.integer(INT64_MAX) : build.constant(rows.kind, {});
      if (room != stage.loops) {
        kernel.stages.push_back(
            {.loops = room, .writes = {{write.buffer, room, rest, {}, false, write.line}}, .steps = stage.steps});
      }
    }
    kernel.stages.push_back(std::move(stage));
  }
}

}  // namespace

std::string_view name(Dealing dealing) {
  constexpr std::string_view kNames[] = {"Grid", "Teams", "Rows", "Sweeps", "Chains", "Tiles"};
  return kNames[static_cast<size_t>(dealing)];
}

std::string print(const Launch& launch) {
  constexpr std::string_view kGates[] = {"", ", gated by element", ", gated by the first element", ", gated"};
  std::string text = fmt::format("{} from stage {}{}{}", name(launch.dealing), launch.firstStage,
                                 kGates[static_cast<size_t>(launch.gate)], launch.splits ? ", splits" : "");
  for (const NodeId loop : launch.outer) text += fmt::format(", outer %{}", loop.index);
  for (const NodeId extent : launch.expectedExtents)
    text += extent ? fmt::format(", expects %{}", extent.index) : ", expects any";
  for (const Access& access : launch.accesses) {
    text += fmt::format(", {} by lane {} and point {}", launch.schedule.kernel->buffers[access.buffer].name,
                        access.byLane, access.byPoint);
  }
  text += fmt::format(", {} resident", launch.residents);
  if (launch.hasWhole) text += ", also whole";
  if (launch.indirect) text += ", indirect";
  if (launch.slots > 0) text += fmt::format(", {} slots", launch.slots);
  for (const auto& [what, buffers] :
       {std::pair("holds", &launch.held), {"totals", &launch.totals}, {"allocates", &launch.allocated}}) {
    for (const BufferId id : *buffers) text += fmt::format(", {} {}", what, launch.schedule.kernel->buffers[id].name);
  }
  if (launch.routine != nullptr) text += ", then a routine";
  return text + (launch.sort ? ", then sorts\n" : launch.expansion ? ", then expands\n" : "\n");
}

Plan planKernel(const ir::Kernel& lowered, const Signature& signature) {
  Plan plan{std::make_unique<ir::Kernel>(lowered)};
  ir::Kernel& kernel = *plan.kernel;
  const bool hasBatch = std::ranges::any_of(kernel.buffers, [](const ir::Buffer& b) { return b.batched && b.present; });
  if (hasBatch) batchScalarSums(kernel);
  padRows(kernel);
  makeTables(kernel);
  after("tables", kernel, signature);
  loopOverBatch(kernel);
  after("batch", kernel, signature);
  Planner(plan, signature).run(hasBatch, std::ranges::count(lowered.nodes, ir::Form::Position, &ir::Node::form) > 0);
  plan.onlyFor = servedBy(kernel);
  if (servesSeveral(kernel)) skipUnwanted(plan);
  return plan;
}

}  // namespace opc::schedule::cuda
