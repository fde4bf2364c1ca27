// A `.npy` file.
#include "tensors/npy.h"

#include <optional>

#include "fuzz/harness.h"
#include "tensors/tensor.h"
#include "tensors/tensor_text.h"
#include "types/type_set.h"

namespace opc::fuzz {
namespace {

using tensors::NativeTensor;
using tensors::NpyArray;

std::optional<NpyArray> read(std::string bytes) try {
  return tensors::parseNpy(std::move(bytes));
} catch (const tensors::NpyError&) {
  return std::nullopt;
}

void showAndSave(const NativeTensor& tensor) {
  const size_t count = tensors::elementCount(tensor);
  require(is(tensor.kind, kString) ? tensor.strings.size() == count
                                   : tensor.storage.size() == count * tensors::elementBytes(tensor.kind),
          "a tensor has the elements of its shape");
  tensors::tensorText("x", tensor);
  tensors::tensorJson("x", tensor);
  const std::optional<NpyArray> saved = read(tensors::formatNpy(tensor));
  require(saved && saved->canBe(tensor.kind) && saved->tensor.shape == tensor.shape &&
              saved->tensor.storage == tensor.storage && saved->tensor.strings == tensor.strings,
          "a saved tensor is read back unchanged", name(tensor.kind));
}

}  // namespace

void tryInput(std::string_view input) {
  std::optional<NpyArray> array = read(std::string(input));
  if (!array) return;
  for (const Kind kind : anyTypeSet()) {
    if (!array->canBe(kind)) continue;
    NativeTensor tensor = array->tensor;
    tensor.kind = kind;
    showAndSave(tensor);
  }
}

}  // namespace opc::fuzz
