// What a call on a GPU needs of its runtime. Only a library with kernels for one has such an object.
#ifndef OPC_RUNTIME_CALL_GPU_H
#define OPC_RUNTIME_CALL_GPU_H

#include "runtime/call/invocation.h"

namespace opc::rt {

// Moves units of 1, 2, 4 or 8 bytes. The innermost dimension comes first, and steps count bytes.
struct Copy {
  const char* from;
  char* to;
  uint32_t unit;
  int rank;  // at least 2
  int64_t sizes[OPC_MAX_RANK + 1];
  int64_t fromSteps[OPC_MAX_RANK + 1];
  int64_t toSteps[OPC_MAX_RANK + 1];
};

class Gpu {
 public:
  // Finds the one device of the inputs and of these outputs. If it is a GPU, sets the call's `gpu` and `device`.
  virtual void place(Invocation& call, const opc_outputs* outputs) const = 0;
  // Once the inputs' memory is checked: readies the device, and fetches the values that the host needs.
  virtual void enter(Invocation& call) const = 0;
  // Undoes as much as `enter` did.
  virtual void leave(const Invocation& call) const = 0;

  // Gives a blank output its `data`, and returns whether there was memory.
  virtual bool allocate(const Invocation& call, Tensor& output, size_t bytes) const = 0;
  // For an output that is `owned`.
  virtual void release(const Invocation& call, const Tensor& output) const = 0;
  virtual void clear(const Invocation& call, const Tensor& output) const = 0;

  // Calls `use` with device memory, which lasts for the work that it queues.
  virtual void withScratch(const Invocation& call, size_t bytes, void (*use)(void* closure, char* memory),
                           void* closure) const = 0;
  virtual void copy(const Invocation& call, const Copy& copy) const = 0;

 protected:
  ~Gpu() = default;
};

}  // namespace opc::rt

#endif
