// The copies of runtime/call/packing.h.
#ifndef OPC_RUNTIME_CUDA_DEVICE_COPY_CUH
#define OPC_RUNTIME_CUDA_DEVICE_COPY_CUH

#include "runtime/cuda/device/header.h"

namespace opc::device {

template <class Unit>
__device__ void copyUnit(const char* from, char* to) {
  *reinterpret_cast<Unit*>(to) = *reinterpret_cast<const Unit*>(from);
}

extern "C" __global__ void opc_copy(const __grid_constant__ Copying copy) {
  const long long threads = static_cast<long long>(gridDim.x) * blockDim.x;
  for (long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x; i < copy.count; i += threads) {
    const char* from = copy.from;
    char* to = copy.to;
    long long rest = i;
    for (int d = 0; d < copy.rank; ++d) {
      const long long outer = rest / copy.sizes[d];
      from += (rest - outer * copy.sizes[d]) * copy.fromSteps[d];
      to += (rest - outer * copy.sizes[d]) * copy.toSteps[d];
      rest = outer;
    }
    if (copy.unit == 1) copyUnit<unsigned char>(from, to);
    if (copy.unit == 2) copyUnit<unsigned short>(from, to);
    if (copy.unit == 4) copyUnit<unsigned>(from, to);
    if (copy.unit == 8) copyUnit<unsigned long long>(from, to);
  }
}

}  // namespace opc::device

#endif
