// A `.npy` file.
#include "driver/npy.h"

#include <optional>

#include "driver/tensor.h"
#include "driver/tensor_text.h"
#include "fuzz/harness.h"

namespace opc::fuzz {
namespace {

using driver::NativeTensor;
using driver::NpyArray;

std::optional<NpyArray> read(std::string bytes) try {
  return driver::parseNpy(std::move(bytes));
} catch (const driver::NpyError&) {
  return std::nullopt;
}

void showAndSave(const NativeTensor& tensor) {
  const size_t count = driver::elementCount(tensor);
  require(is(tensor.kind, kString) ? tensor.strings.size() == count
                                   : tensor.storage.size() == count * driver::elementBytes(tensor.kind),
          "a tensor has the elements of its shape");
  driver::tensorText("x", tensor);
  driver::tensorJson("x", tensor);
  const std::optional<NpyArray> saved = read(driver::formatNpy(tensor));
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
