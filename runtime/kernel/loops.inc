// What generated loops are made of, for the instruction set of the enclosing runtime/simd/begin.h.
// Include runtime/kernel/blocks.h before that.
namespace opc::loops::OPC_SIMD_NAMESPACE {
using namespace opc::simd::OPC_SIMD_NAMESPACE;

#include "runtime/kernel/lanes.inc"
#include "runtime/kernel/reductions.inc"

}  // namespace opc::loops::OPC_SIMD_NAMESPACE
