// A `.op` file, which may import "library.op".
#include "fuzz/conversion.h"
#include "fuzz/harness.h"

namespace opc::fuzz {
namespace {

constexpr std::string_view kLibrary = R"(package library

const Eps = 1e-6
type Small = int8 | uint8
func Twice(x float32) float32 { return x + x }
op Double[T Float](x T[..., D]) (y T[..., D]) { y = x + x }
)";

}  // namespace

void tryInput(std::string_view input) {
  [[maybe_unused]] static const auto kPath = put("library.op", kLibrary);
  checkAndConvert(driver::InputKind::Op, input);
}

}  // namespace opc::fuzz
