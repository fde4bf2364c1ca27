#include "strict_kernels.h"

opc::Status strict_kernels::by_hand(opc::Call& call, opc::In<float, 1> a, opc::In<float, 1> b, opc::Out<float, 1> sum,
                                    opc::Out<float, 1> quotient, opc::Out<double, 0> longSum, const ByHandAttributes&) {
  const auto compute = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      sum(i) = (a(i) + b(i)) - b(i);
      quotient(i) = a(i) / b(i);
    }
  };
  call.parallelFor(a.size(0), 1, compute);
  longSum() = static_cast<double>(static_cast<long double>(a(0)) / 3);
  return opc::ok();
}
