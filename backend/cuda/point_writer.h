#pragma once

#include "backend/cuda/pack_writer.h"

namespace opc::backend::cuda {

// Writes what a thread does at one point of a launch's outer loops: values, nests, checks and writes.
class PointWriter {
 public:
  // The launch's checks are appended to `checks`, and are known by their positions there.
  PointWriter(const Launch& launch, PackWriter& values, Listing& code, std::vector<const ir::Check*>& checks)
      : launch_(launch), schedule_(launch.schedule), values_(values), code_(code), checks_(checks) {}

  void defineCounter(LoopId loop, ir::NodeId index, std::string_view value);
  void defineSteps(const Nest& nest);
  void writeItems(LoopId loop);

 private:
  bool is(Dealing dealing) const { return launch_.dealing == dealing; }
  void openSteps(const Nest& nest);
  void openSerial(LoopId id);
  void writeNest(const Nest& nest);
  void finishNest(const Nest& nest, std::span<const std::string> accumulators);
  void writeEffects(const Nest& nest);
  void writeRoutine(const PlacedWrite& placed);

  const Launch& launch_;
  const Schedule& schedule_;
  PackWriter& values_;
  Listing& code_;
  std::vector<const ir::Check*>& checks_;
};

}  // namespace opc::backend::cuda
