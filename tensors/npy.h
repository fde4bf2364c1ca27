// NumPy's .npy files, in format versions 1 to 3.
#pragma once

#include <stdexcept>
#include <string>

#include "tensors/tensor.h"

namespace opc::tensors {

// The message continues "the file ...".
struct NpyError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NpyArray {
  NativeTensor tensor;  // row-major, and in this machine's byte order
  // NumPy saves the types of ml_dtypes without a name. Then the tensor has no kind, and this is an element's size.
  size_t unnamedBytes = 0;

  // Whether the elements can be of the kind, just as they are.
  bool canBe(Kind kind) const;
  // Whether only the user can say what they are. Of ml_dtypes, bfloat16 alone has two bytes, but a dozen types have
  // one.
  bool isAmbiguous() const { return unnamedBytes == 1; }
};

// Takes the bytes of a file. Throws NpyError.
NpyArray parseNpy(std::string bytes);

// Of a row-major tensor of booleans, numbers or strings.
std::string formatNpy(const NativeTensor& tensor);

}  // namespace opc::tensors
