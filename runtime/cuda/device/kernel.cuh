// All that generated kernels use, but for the sort. Include it in one source of a module.
#ifndef OPC_RUNTIME_CUDA_DEVICE_KERNEL_CUH
#define OPC_RUNTIME_CUDA_DEVICE_KERNEL_CUH

#include "runtime/cuda/device/fault.cuh"
#include "runtime/cuda/device/reductions.cuh"
#include "runtime/cuda/device/special.cuh"
#include "runtime/cuda/device/steps.cuh"
#include "runtime/cuda/device/team.cuh"
#include "runtime/cuda/device/tiles.cuh"

#pragma nv_diag_suppress 177, 550  // a subscript that a wide access does not need is left unused

namespace opc::device {

// Lets a loop with checks end early.
struct Poll {
  uint32_t steps = 0;
  bool stops = false;
};

// The faults of a call are ordered as on a CPU: by batch element, then by stage, then by iteration.
template <int Stages>
class Faults {
 public:
  OPC_DEVICE explicit Faults(const Header& header) : header_(header) {}

  template <class... Values>
  OPC_DEVICE void raise(int64_t element, int stage, uint64_t iteration, uint32_t check, Values... values) const {
    uint64_t words[2 * sizeof...(Values) + 1] = {};
    int count = 0;
    ((memcpy(words + count, &values, sizeof values), count += 2), ...);
    report(header_.faults, static_cast<uint64_t>(element) * Stages + stage, iteration, check, words, count);
  }

  // Stops the loop if a fault at or before this iteration is known. All threads read one record, so they seldom look.
  OPC_DEVICE void poll(Poll& poll, bool& failed, int64_t element, int stage, uint64_t iteration) const {
    if (!failed && ++poll.steps % 64 != 0) return;
    poll.stops = isOutranked(header_.faults, static_cast<uint64_t>(element) * Stages + stage, iteration);
    failed = failed || poll.stops;
  }

  OPC_DEVICE bool anyBefore(int stage) const {
    const uint64_t first = firstFault(header_.faults);
    return first != ~0ULL && first % Stages < stage;
  }

  // How many batch elements could still have the first fault, in this stage or later. The whole block must ask.
  OPC_DEVICE int64_t elementsLeft(int stage) const {
    __shared__ uint64_t first;
    if (threadIdx.x == 0) first = firstFault(header_.faults);
    __syncthreads();
    return first == ~0ULL ? header_.batch.count : first / Stages + (first % Stages >= stage ? 1 : 0);
  }

 private:
  const Header& header_;
};

// Its batch has every dimension of the output, and each element has a row of shares.
template <class T, class Wide>
struct SharesArguments : Arguments<1, 0, 0> {
  Batched<T, 0> output;
  Batched<const Wide, 1> shares;
};

// Adds up what batch elements, or teams, have each given to an output that they share.
template <class T, class Wide>
OPC_DEVICE void addShares(const SharesArguments<T, Wide>& launch) {
  if (launch.header.faults != nullptr && firstFault(launch.header.faults) != ~0ULL) return;
  for (Team<1> team(launch.header, launch.outer); team.next();) {
    const auto place = Place<false>::of(launch.header.batch, team[0]);
    const auto shares = launch.shares.from(place);
    SumOf<Wide> sum;
    const Steps<4, 1, false> steps(team, {shares.sizes[1]});
    for (int64_t step = steps.first; step < steps.end; step += steps.stride) {
      const auto pack = steps[step].read(Along<1>(), shares, {});
#pragma unroll
      for (int lane = 0; lane < 4; ++lane) sum.add(pack[lane]);
      sum.settle();
    }
    team.joinParts(sum, 0);
    if (!team.isPartial() && team.leads()) write(launch.output.from(place), {}, convert<T>(sum.result()));
  }
}

extern "C" __global__ void opc_fill(const __grid_constant__ Filling filling) {
  if (threadIdx.x < filling.count) filling.to[threadIdx.x] = filling.words[threadIdx.x];
}

}  // namespace opc::device

#endif
