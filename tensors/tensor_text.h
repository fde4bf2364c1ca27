// Shows a row-major tensor to a person or to a script.
#pragma once

#include <string>
#include <string_view>

#include "tensors/tensor.h"

namespace opc::tensors {

// `y float32[2] = [0.5, 1]`, with a line for each row of a higher rank. Of a large tensor only the edges are shown.
std::string tensorText(std::string_view name, const NativeTensor& tensor);

// An object with the name, type and shape, and either the `file` that holds the values or all of them, row-major.
std::string tensorJson(std::string_view name, const NativeTensor& tensor, std::string_view file = {});

}  // namespace opc::tensors
