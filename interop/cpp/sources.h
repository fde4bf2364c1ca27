// Reads TensorFlow's op and kernel registrations in C++ sources, without compiling them.
#pragma once

#include <span>
#include <vector>

#include "interop/cpp/reader.h"
#include "signature/signature.h"

namespace opc::interop {

// The reader's files are taken as one program. Gives the ops that have no error. The kernels may also be those of
// `otherOps`.
std::vector<Signature> readCppSources(CppReader& reader, std::span<const Signature> otherOps);

}  // namespace opc::interop
