#include "lists_kernels.h"

opc::Status lists_kernels::squares(opc::Call&, opc::List<opc::In<float>> xs, opc::Out<float, 0> y,
                                   const SquaresAttributes&) {
  y() = 0;
  for (size_t k = 0; k < xs.size(); ++k) {
    for (int64_t i = 0; i < xs[k].size(0); ++i) y() += xs[k](i) * xs[k](i);
  }
  return opc::ok();
}

opc::Status lists_kernels::squares_back(opc::Call&, opc::List<opc::In<float>> xs, opc::In<float, 0> d_y,
                                        opc::List<opc::NewOut<float>> d_xs, const SquaresBackAttributes&) {
  for (size_t k = 0; k < xs.size(); ++k) {
    const opc::Out<float> d_x = d_xs[k].allocate({xs[k].size(0)});
    for (int64_t i = 0; i < xs[k].size(0); ++i) d_x(i) = 2 * xs[k](i) * d_y();
  }
  return opc::ok();
}
