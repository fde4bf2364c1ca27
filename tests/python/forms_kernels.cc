#include "forms_kernels.h"

opc::Status forms_kernels::positive(opc::Call&, opc::In<float, 1> x, opc::NewOut<float, 1> values,
                                    const PositiveAttributes&) {
  int64_t count = 0;
  for (int64_t i = 0; i < x.size(0); ++i) count += x(i) > 0 ? 1 : 0;
  const opc::Out<float, 1> kept = values.allocate({count});
  for (int64_t i = 0, next = 0; i < x.size(0); ++i) {
    if (x(i) > 0) kept(next++) = x(i);
  }
  return opc::ok();
}

// Adds the first size of `dims`, to show that it arrived.
opc::Status forms_kernels::repeat(opc::Call&, opc::In<float, 1> x, opc::List<opc::NewOut<float>> copies,
                                  const RepeatAttributes& attributes) {
  for (size_t k = 0; k < copies.size(); ++k) {
    const opc::Out<float> copy = copies[k].allocate({x.size(0)});
    for (int64_t i = 0; i < x.size(0); ++i) copy(i) = x(i) + static_cast<float>(attributes.dims.sizes[0]);
  }
  return opc::ok();
}
