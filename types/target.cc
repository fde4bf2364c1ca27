#include "types/target.h"

namespace opc {
namespace {

constexpr Target kTargets[] = {
    {"amd64", 64, false, "x86_64-linux-gnu", "x86_64", ""},
    {"386", 32, false, "i686-linux-gnu", "i386", "-msse2 -mfpmath=sse"},  // x87 rounds differently
    {"arm64", 64, false, "aarch64-linux-gnu", "aarch64", ""},
    {"arm", 32, false, "arm-linux-gnueabihf", "arm", ""},
    {"riscv64", 64, false, "riscv64-linux-gnu", "riscv64", ""},
    {"ppc64le", 64, false, "powerpc64le-linux-gnu", "ppc64le", ""},
    {"mips", 32, true, "mips-linux-gnu", "mips", ""},
};

#if defined(__x86_64__)
constexpr std::string_view kHost = "amd64";
#elif defined(__i386__)
constexpr std::string_view kHost = "386";
#elif defined(__aarch64__)
constexpr std::string_view kHost = "arm64";
#elif defined(__arm__)
constexpr std::string_view kHost = "arm";
#elif defined(__riscv) && __riscv_xlen == 64
constexpr std::string_view kHost = "riscv64";
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
constexpr std::string_view kHost = "ppc64le";
#elif defined(__mips__)
constexpr std::string_view kHost = "mips";
#else
#error "this processor is none of opc's targets"
#endif

}  // namespace

std::span<const Target> allTargets() { return kTargets; }

const Target* findTarget(std::string_view name) {
  for (const Target& target : kTargets) {
    if (target.name == name) return &target;
  }
  return nullptr;
}

const Target& hostTarget() { return *findTarget(kHost); }

}  // namespace opc
