// The elements that `opc bench` makes up for inputs of which only the shape is given.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "toolchain/native.h"

namespace opc::driver {

// Floats are always between 0 and 1, where logarithms and roots are defined. Both ends count.
struct IntegerRange {
  int64_t low = 0;
  int64_t high = 0;
};

bool lacksData(const tensors::NativeTensor& tensor);

// What to try until the op takes one: indices into each size of the inputs from the largest down, and then divisors.
std::vector<IntegerRange> rangesToTry(const toolchain::NativeCall& call);

// Always the same random numbers. A large tensor gets only its first elements, which NativeModule::time repeats.
toolchain::NativeCall withData(toolchain::NativeCall call, IntegerRange range);

// "random from 0 to 1"
std::string describeData(Kind kind, IntegerRange range);

}  // namespace opc::driver
