#include "told_kernels.h"

opc::Status told_kernels::stub(opc::Call& call, opc::InBatch<int32_t, 1> x, opc::OutBatch<int32_t, 1> y,
                               opc::Out<int64_t, 1> told, const StubAttributes&) {
  for (int64_t b = 0; b < x.count(); ++b) {
    for (int64_t i = 0; i < x[b].size(0); ++i) y[b](i) = x[b](i) * 100 + static_cast<int32_t>(i);
  }
  int64_t next = 0;
  for (const char* name : {"S", "Same", "Twice", "Fixed"}) {
    for (const int64_t size : call.sizes(name)) told(next++) = size;
  }
  return opc::ok();
}
