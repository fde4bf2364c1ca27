// Tensors in device memory, and how a kernel's argument shows them.
#ifndef OPC_RUNTIME_CUDA_TENSORS_H
#define OPC_RUNTIME_CUDA_TENSORS_H

#include <cstdint>
#include <vector>

#include "runtime/cuda/shape.h"

namespace opc::rt::cuda {

// Strides count elements.
struct Tensor {
  char* data = nullptr;
  int elementBytes = 0;
  bool batched = false;
  std::vector<int64_t> batchStrides;  // the innermost first
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  const int64_t* farStrides = nullptr;  // as device::Batched has them
  // Its first size must decide nothing about a launch, since the run that measures it has to round as the next does.
  bool isTape = false;

  // Gives it row-major strides, and returns the number of elements, without the batch.
  double makeDense();
  // Of a dimension as Access numbers them.
  int64_t stride(int dimension) const;
};

// The tensors of a launch, which have one batch.
struct Tensors {
  std::vector<int64_t> batchSizes;  // the innermost first
  std::vector<Tensor> all;
  const int64_t* farSizes = nullptr;

  // Drops the batch dimensions of size 1, and merges those that follow each other in every tensor.
  void mergeBatch();
  device::Batch batch() const;

  Shape shapeFor(const Kernel& kernel, int processors) const;
  // Whether the kernel touches fewer sectors if neighbouring threads take neighbouring points, rather than lanes.
  bool prefersPoints(const Kernel& kernel) const;
  bool prefersPoints(const std::vector<Access>& accesses) const;
  // Whether most of its bytes can move in wide accesses.
  bool prefersPacks(const Kernel& kernel) const;
  // The kernel's name, or its twin's if all steps are whole.
  const char* functionFor(const Kernel& kernel) const;
};

// Adds the fields of a device::View or device::Batched.
void appendView(const Tensor& tensor, std::vector<int64_t>& words);

}  // namespace opc::rt::cuda

#endif
