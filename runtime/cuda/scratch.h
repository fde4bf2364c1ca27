// The device memory of one call.
#ifndef OPC_RUNTIME_CUDA_SCRATCH_H
#define OPC_RUNTIME_CUDA_SCRATCH_H

#include <map>
#include <vector>

#include "runtime/context.h"

namespace opc::rt::cuda {

// It is taken and given back in the order of the context's stream, so what is queued in between may use it.
class Scratch {
 public:
  Scratch(const opc_context& context, int ordinal) : context_(context), ordinal_(ordinal) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Aligned to 256 bytes, and never null. The size is a double so that products of sizes cannot wrap.
  void* take(double bytes);

 private:
  const opc_context& context_;
  int ordinal_;
  std::vector<void*> taken_;
};

// For calls in turn. A host that has no release_device would keep the scratch of them all, so its blocks are used
// again.
class Recycler {
 public:
  Recycler(const opc_context& context, int ordinal);

  const opc_context& context() const { return context_; }

 private:
  void* take(size_t bytes);

  Scratch scratch_;
  opc_context context_;
  std::map<void*, size_t> sizes_;
  std::multimap<size_t, void*> free_;
};

}  // namespace opc::rt::cuda

#endif
