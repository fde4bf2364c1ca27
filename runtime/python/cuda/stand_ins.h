// A kernel between 32-bit integers and the 64-bit ones that they stand for. It is PTX, which any driver compiles, so
// that it needs no part in the build. A 32-bit value is extended by its sign, and then `mask` drops that sign again
// from an unsigned one.
#ifndef OPC_RUNTIME_PYTHON_CUDA_STAND_INS_H
#define OPC_RUNTIME_PYTHON_CUDA_STAND_INS_H

#include "runtime/cuda/module.h"

namespace opc::hosted {

// If `misfit` is null: wide[i] = narrow[i] & mask
// Otherwise:           narrow[i] = wide[i], and *misfit = 1 if that loses the value
inline constexpr char kStandInsPtx[] = R"(
.version 7.0
.target sm_70
.address_size 64

.visible .entry opc_convert(.param .u64 narrow, .param .u64 wide, .param .u64 count, .param .u64 mask,
                            .param .u64 misfit)
{
  .reg .pred %p<3>;
  .reg .b32 %r<5>;
  .reg .b64 %rd<11>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  cvt.u64.u32 %rd0, %r2;
  mad.wide.u32 %rd1, %r0, %r1, %rd0;
  ld.param.u64 %rd2, [count];
  setp.ge.u64 %p0, %rd1, %rd2;
  @%p0 bra done;
  ld.param.u64 %rd3, [narrow];
  ld.param.u64 %rd4, [wide];
  ld.param.u64 %rd5, [mask];
  mad.lo.u64 %rd6, %rd1, 4, %rd3;
  mad.lo.u64 %rd7, %rd1, 8, %rd4;
  ld.param.u64 %rd10, [misfit];
  setp.eq.u64 %p2, %rd10, 0;
  @%p2 bra widen;
  ld.u64 %rd9, [%rd7];
  cvt.u32.u64 %r3, %rd9;
  st.u32 [%rd6], %r3;
  cvt.s64.s32 %rd8, %r3;
  and.b64 %rd8, %rd8, %rd5;
  setp.eq.u64 %p1, %rd8, %rd9;
  @%p1 bra done;
  mov.u32 %r4, 1;
  st.u32 [%rd10], %r4;
  bra done;
widen:
  ld.u32 %r3, [%rd6];
  cvt.s64.s32 %rd8, %r3;
  and.b64 %rd8, %rd8, %rd5;
  st.u64 [%rd7], %rd8;
done:
  ret;
}
)";

inline constexpr rt::cuda::Image kStandInsImage = {rt::cuda::Image::Format::Ptx, 70, kStandInsPtx};
inline rt::cuda::Module standInsModule = {&kStandInsImage, 1};

}  // namespace opc::hosted

#endif
