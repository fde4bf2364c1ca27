// What a call needs to choose among the plans of a kernel.
#ifndef OPC_RUNTIME_CPU_ALTERNATIVES_H
#define OPC_RUNTIME_CPU_ALTERNATIVES_H

#include "runtime/cpu/execute.h"

namespace opc::rt {

// The call with one batch element, for a launch that fills what all of them share.
inline Launch once(Launch launch) {
  launch.batchRank = 0;
  return launch;
}

class Choice {
 public:
  Choice(const Launch& launch, const Plan& plan) : plan_(plan) {
    const Batch batch(launch, plan);
    count = static_cast<double>(batch.count);
    group = plan.byGroups && batch.count > 0 ? static_cast<double>(groupLength(batch, plan)) : 1;
  }

  // The simple operations that tiles save, over loops that load both operands of each term.
  static double savedByTiles(double rows, double columns, double depth, double termCost) {
    constexpr double kLoads = 2;
    constexpr double kFilling = 12;
    constexpr double kTotal = 4;
    constexpr double kBlock = 4096;
    if (depth > 0x1p53) return -__builtin_inf();  // the blocks could not be counted
    const double padded = __builtin_ceil(rows / 6) * 6 * __builtin_ceil(columns / 16) * 16;
    return depth * (rows * columns * (termCost + kLoads) - padded * termCost - (rows + columns) * kFilling) -
           rows * columns * kTotal - kBlock;
  }

  // Whether to take the alternative with this number. It saves so many operations, and has further temporaries of so
  // many bytes, for the call and for each batch element. $OPC_PLAN overrules the savings.
  bool takes(int number, double saved, double shared, double each) const {
    static const int asked = askedPlan();
    return (asked < 0 ? saved > kLeastSaved : asked == number && saved > -__builtin_inf()) && hasRoom(shared, each);
  }

  static constexpr double kLeastSaved = 2048;
  double count;  // of batch elements
  double group;  // and of those in a group

 private:
  static int askedPlan() {
    const char* const asked = std::getenv("OPC_PLAN");
    return asked != nullptr && *asked >= '0' && *asked <= '9' ? *asked - '0' : -1;
  }

  // Whether they are in proportion to the arguments.
  bool hasRoom(double shared, double each) const {
    constexpr double kAlways = 8 << 20;
    double arguments = 0;
    for (int i = 0; i < plan_.bufferCount; ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.role == Role::Input || buffer.role == Role::Output)
        arguments += bytesOf(buffer) * (buffer.batched ? group : 1);
    }
    return count > 0 && shared + each * group <= kAlways + 4 * arguments;
  }

  const Plan& plan_;
};

}  // namespace opc::rt

#endif
