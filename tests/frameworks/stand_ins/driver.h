// The functions of the CUDA driver that the stand-ins call.
#pragma once

#include <cstddef>

extern "C" {
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxPushCurrent_v2(void* context);
int cuCtxPopCurrent_v2(void** context);
int cuStreamCreate(void** stream, unsigned flags);
int cuStreamSynchronize(void* stream);
int cuMemAllocAsync(void** address, size_t bytes, void* stream);
int cuMemFreeAsync(void* address, void* stream);
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, void* stream);
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, void* stream);
}
