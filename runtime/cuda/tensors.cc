#include "runtime/cuda/tensors.h"

#include <algorithm>
#include <cmath>

namespace opc::rt::cuda {
namespace {

constexpr double kSectorBytes = 32;
constexpr int kWidestAccess = 16;

uint64_t wrappingProduct(int64_t a, int64_t b) { return static_cast<uint64_t>(a) * static_cast<uint64_t>(b); }

// How much of a new sector the next thread needs.
double bytesApart(const Tensor& tensor, int dimension) {
  if (dimension < 0) return dimension == Access::kFixed ? 0 : kSectorBytes;
  return std::min(std::fabs(static_cast<double>(tensor.stride(dimension))) * tensor.elementBytes, kSectorBytes);
}

// Whether each row along the dimension is dense, and starts at a multiple of `bytes`.
bool rowsAreAligned(const Tensor& tensor, int dimension, int bytes) {
  auto offsets = reinterpret_cast<uint64_t>(tensor.data);
  const bool alongBatch = tensor.batched && dimension == 0;
  for (size_t d = alongBatch ? 1 : 0; d < tensor.batchStrides.size(); ++d) {
    offsets |= wrappingProduct(tensor.batchStrides[d], tensor.elementBytes);
  }
  for (size_t d = 0; d < tensor.sizes.size(); ++d) {
    const bool isRow = static_cast<int>(d) + (tensor.batched ? 1 : 0) == dimension;
    if (!isRow && (tensor.sizes[d] > 1 || (tensor.isTape && d == 0)))
      offsets |= wrappingProduct(tensor.strides[d], tensor.elementBytes);
  }
  return tensor.stride(dimension) == 1 && offsets % static_cast<uint64_t>(bytes) == 0;
}

int accessBytes(const Tensor& tensor, const Kernel& kernel) {
  return std::min(tensor.elementBytes * kernel.lanes, kWidestAccess);
}

// An array of a kernel's argument has at least one item.
void appendArray(const std::vector<int64_t>& items, size_t length, std::vector<int64_t>& words) {
  for (size_t i = 0; i < std::max<size_t>(length, 1); ++i) words.push_back(i < items.size() ? items[i] : 0);
}

}  // namespace

double Tensor::makeDense() {
  strides.resize(sizes.size());
  uint64_t stride = 1;
  double count = 1;
  for (size_t d = sizes.size(); d-- > 0;) {
    strides[d] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(sizes[d]);
    count *= static_cast<double>(sizes[d]);
  }
  return count;
}

int64_t Tensor::stride(int dimension) const {
  if (batched && dimension == 0) return batchStrides.empty() ? 0 : batchStrides.front();
  return strides[static_cast<size_t>(dimension - (batched ? 1 : 0))];
}

void Tensors::mergeBatch() {
  size_t kept = 0;
  for (size_t d = 0; d < batchSizes.size(); ++d) {
    if (batchSizes[d] == 1) continue;
    const auto continues = [&](const Tensor& tensor) {
      return !tensor.batched || static_cast<uint64_t>(tensor.batchStrides[d]) ==
                                    wrappingProduct(tensor.batchStrides[kept - 1], batchSizes[kept - 1]);
    };
    if (kept > 0 && std::all_of(all.begin(), all.end(), continues)) {
      batchSizes[kept - 1] = static_cast<int64_t>(wrappingProduct(batchSizes[kept - 1], batchSizes[d]));
      continue;
    }
    for (Tensor& tensor : all) {
      if (tensor.batched) tensor.batchStrides[kept] = tensor.batchStrides[d];
    }
    batchSizes[kept++] = batchSizes[d];
  }
  batchSizes.resize(kept);
  for (Tensor& tensor : all) tensor.batchStrides.resize(tensor.batched ? kept : 0);
}

device::Batch Tensors::batch() const {
  device::Batch batch{
      1, 1, static_cast<long long>(batchSizes.size()), {1, 1, 1, 1}, reinterpret_cast<const long long*>(farSizes)};
  for (size_t d = 0; d < batchSizes.size(); ++d) {
    if (d < device::Batch::kNear) batch.sizes[d] = batchSizes[d];
    if (d > 0) batch.runs = static_cast<int64_t>(wrappingProduct(batch.runs, batchSizes[d]));
  }
  batch.count = static_cast<int64_t>(wrappingProduct(batch.runs, batch.sizes[0]));
  return batch;
}

Shape Tensors::shapeFor(const Kernel& kernel, int processors) const {
  double largest = 0;
  for (const int buffer : kernel.buffers) {
    const Tensor& tensor = all[static_cast<size_t>(buffer)];
    double elements = 1;
    for (size_t d = tensor.isTape ? 1 : 0; d < tensor.sizes.size(); ++d)
      elements *= static_cast<double>(tensor.sizes[d]);
    largest = std::max(largest, elements);
  }
  return shapeOf(kernel, prefersPoints(kernel), largest, processors);
}

bool Tensors::prefersPoints(const Kernel& kernel) const {
  if (kernel.outer.empty() || kernel.outer.back() < 2 || kernel.dealing == Dealing::Chains) return false;
  return prefersPoints(kernel.accesses);
}

bool Tensors::prefersPoints(const std::vector<Access>& accesses) const {
  double gain = 0;
  for (const Access& access : accesses) {
    const Tensor& tensor = all[static_cast<size_t>(access.buffer)];
    // What all points share comes from the cache either way.
    if (access.byPoint != Access::kFixed)
      gain += bytesApart(tensor, access.byLane) - bytesApart(tensor, access.byPoint);
  }
  return gain > 0;
}

bool Tensors::prefersPacks(const Kernel& kernel) const {
  int gain = 0;
  for (const Access& access : kernel.accesses) {
    const Tensor& tensor = all[static_cast<size_t>(access.buffer)];
    if (access.byLane < 0 || tensor.stride(access.byLane) == 0) continue;
    gain +=
        rowsAreAligned(tensor, access.byLane, accessBytes(tensor, kernel)) ? tensor.elementBytes : -tensor.elementBytes;
  }
  return gain > 0;
}

const char* Tensors::functionFor(const Kernel& kernel) const {
  if (kernel.whole == nullptr || batchSizes.size() > 2 || kernel.nest.back() % kernel.lanes != 0) return kernel.name;
  double iterations = 1;
  for (const int64_t extent : kernel.nest) iterations *= static_cast<double>(std::max<int64_t>(extent, 1));
  const auto isAligned = [&](const Access& access) {
    const Tensor& tensor = all[static_cast<size_t>(access.buffer)];
    return access.byLane < 0 || rowsAreAligned(tensor, access.byLane, accessBytes(tensor, kernel));
  };
  const bool fitsInt = iterations < INT32_MAX && batch().count < INT32_MAX;
  return fitsInt && std::all_of(kernel.accesses.begin(), kernel.accesses.end(), isAligned) ? kernel.whole : kernel.name;
}

void appendView(const Tensor& tensor, std::vector<int64_t>& words) {
  words.push_back(reinterpret_cast<int64_t>(tensor.data));
  appendArray(tensor.sizes, tensor.sizes.size(), words);
  appendArray(tensor.strides, tensor.sizes.size(), words);
  if (!tensor.batched) return;
  appendArray(tensor.batchStrides, device::Batch::kNear, words);
  words.push_back(reinterpret_cast<int64_t>(tensor.farStrides));
}

}  // namespace opc::rt::cuda
