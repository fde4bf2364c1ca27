// C++ registrations, which may include "header.h".
#include "fuzz/conversion.h"
#include "fuzz/harness.h"

namespace opc::fuzz {
namespace {

constexpr std::string_view kHeader = R"(#ifndef HEADER_H
#define HEADER_H
constexpr char kName[] = "Named";
#define SERVE(type) REGISTER_KERNEL_BUILDER(Name(kName).TypeConstraint<type>("T"), Op);
#endif
)";

}  // namespace

void tryInput(std::string_view input) {
  [[maybe_unused]] static const auto kPath = put("header.h", kHeader);
  checkAndConvert(driver::InputKind::Cpp, input);
}

}  // namespace opc::fuzz
