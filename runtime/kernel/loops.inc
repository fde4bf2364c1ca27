// What generated loops are made of, for the instruction set of the enclosing runtime/simd/begin.h.
// Include runtime/kernel/blocks.h before that.
namespace opc::loops::OPC_SIMD_NAMESPACE {
using namespace opc::simd::OPC_SIMD_NAMESPACE;

// clang-format off
#include "runtime/kernel/lanes.inc"
#include "runtime/kernel/reductions.inc"
#include "runtime/kernel/positions.inc"
// clang-format on

}  // namespace opc::loops::OPC_SIMD_NAMESPACE
