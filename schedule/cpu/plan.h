// How a kernel runs on a CPU: its launches, how each goes through the batch, and how threads can share its work.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "schedule/schedule.h"

namespace opc::schedule::cpu {

// As rt::Traversal.
enum class Traversal : uint8_t { Elements, InOrder, Blocks, Runs };
std::string_view name(Traversal traversal);

// As rt::Sum.
struct Sum {
  Kind kind;
  ir::BufferId output;
  ir::BufferId wide;
  ir::BufferId flag;
  ir::BufferId excess;
};

// The cost of one batch element: the sum of each number times the product of its sizes.
using Work = std::map<std::vector<ir::NodeId>, double>;

struct Launch {
  Traversal traversal;
  Schedule main;
  std::optional<Schedule> across;  // by Traversal::Runs, for rows that turn out to be short or strided
  Work work;
  Work divisibleWork;  // the part of it in the loop that has a granule
  bool revisitsRows = false;
};

struct Plan {
  std::unique_ptr<ir::Kernel> kernel;  // as the passes left it
  std::vector<Sum> sums;               // which the last launch gives
  std::vector<Launch> launches;
  Sizes sizes;
  ir::Outputs onlyFor = ir::kAlways;  // a call that wants none of these has nothing to do
};

Plan planKernel(const ir::Kernel& lowered, const Signature& signature);
std::string print(const Launch& launch);

}  // namespace opc::schedule::cpu
