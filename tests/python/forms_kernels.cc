#include "forms_kernels.h"

#include <atomic>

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

opc::Status forms_kernels::centre(opc::Call&, opc::InBatch<float, 0> x, opc::OutBatch<float, 0> y,
                                  const CentreAttributes&) {
  float total = 0;
  for (int64_t b = 0; b < x.count(); ++b) total += x[b]();
  for (int64_t b = 0; b < x.count(); ++b) y[b]() = x[b]() - total / static_cast<float>(x.count());
  return opc::ok();
}

static std::atomic<int32_t> counter;

opc::Status forms_kernels::tick(opc::Call&, opc::Out<int32_t, 0> y, const TickAttributes&) {
  y() = counter++;
  return opc::ok();
}

opc::Status forms_kernels::next(opc::Call&, opc::In<float, 0> x, opc::Out<float, 0> y, const NextAttributes&) {
  if (x() < 0) return opc::invalidArgument("x is negative");
  y() = x() + static_cast<float>(counter++);
  return opc::ok();
}

opc::Status forms_kernels::stamp(opc::Call&, opc::Out<float, 0> x, opc::Out<float, 0> y, const StampAttributes&) {
  y() = x() += static_cast<float>(counter++);
  return opc::ok();
}

opc::Status forms_kernels::draw(opc::Call&, opc::NewOut<int32_t, 1> values, const DrawAttributes&) {
  values.allocate({1})(0) = counter++;
  return opc::ok();
}

opc::Status forms_kernels::restart(opc::Call&, opc::In<int32_t, 0> at, const RestartAttributes&) {
  counter = at();
  return opc::ok();
}
