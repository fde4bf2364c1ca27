#pragma once

#include <span>
#include <string_view>

#include "types/kind.h"

namespace opc {

struct Target {
  std::string_view name;
  int wordBits;
  bool bigEndian;
  std::string_view triple;         // prefix of Debian's cross tools; the package is g++-<triple>
  std::string_view qemu;           // qemu-<name> runs its programs
  std::string_view compilerFlags;  // what its kernels need beyond the compiler's defaults, separated by blanks

  int bitsOf(Kind kind) const { return is(kind, kWordSized) ? wordBits : info(kind).bits; }
};

std::span<const Target> allTargets();
const Target* findTarget(std::string_view name);
const Target& hostTarget();

}  // namespace opc
