// A launch runs whole or not at all, so one that runs needs all that it has a view of.
#include "schedule/cuda/passes.h"
#include "schedule/needs.h"

namespace opc::schedule::cuda {
namespace {

size_t addLaunch(const Launch& launch, Needs& needs) {
  const size_t own = needs.add(1);
  bool writes = false;
  for (const Launch* each : {&launch, static_cast<const Launch*>(launch.tiles.get())}) {
    if (each == nullptr) continue;
    for (const auto [buffer, written] : each->views) {
      needs.link(own, buffer.index);
      if (written) needs.link(buffer.index, own);
      writes = writes || written;
    }
  }
  for (const ir::BufferId buffer : launch.allocated) needs.link(buffer.index, own);
  if (launch.sort) {
    for (const ir::BufferId buffer : {launch.sort->second.order, launch.sort->second.groups}) {
      needs.link(buffer.index, own);
      needs.link(own, buffer.index);
    }
  }
  // An expansion gives the host a size.
  if (!writes || launch.checksArguments || launch.expansion) needs.link(needs.always(), own);
  return own;
}

}  // namespace

void skipUnwanted(Plan& plan) {
  Needs needs(*plan.kernel);
  std::vector<std::pair<Launch*, size_t>> parts;
  for (Launch& launch : plan.ahead) {
    parts.emplace_back(&launch, addLaunch(launch, needs));
    // One launch that gives all outputs is cheaper than several that give some.
    if (!plan.fused.empty()) needs.link(needs.always(), parts.back().second);
  }
  for (Launch& launch : plan.staged) parts.emplace_back(&launch, addLaunch(launch, needs));
  for (const Sum& sum : plan.sums) {
    needs.tie(sum.output, sum.shares);
    if (sum.shares && !plan.fused.empty()) needs.link(needs.always(), sum.shares.index);
  }
  needs.solve();
  for (const auto& [launch, part] : parts) launch->onlyFor = needs.of(part);
}

}  // namespace opc::schedule::cuda
