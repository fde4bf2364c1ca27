#include "probe_kernels.h"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace probe_kernels {

opc::Status touch(opc::Call&, opc::In<uint8_t>, opc::In<double>, opc::Out<float>, opc::Out<float, 0>,
                  const TouchAttributes&) {
  return opc::ok();
}

opc::Status step(opc::Call&, opc::OutBatch<float, 0>, opc::InBatch<float, 0>, opc::In<float, 0>,
                 const StepAttributes&) {
  return opc::ok();
}

opc::Status fill(opc::Call&, opc::In<int32_t, 0>, opc::In<float, 1>, opc::Out<float, 2>, const FillAttributes&) {
  return opc::ok();
}

opc::Status running_sum(opc::Call& call, opc::InBatch<float, 1> x, std::optional<opc::InBatch<float, 0>> start,
                        opc::In<int64_t, 0>, opc::OutBatch<float, 1> y, const RunningSumAttributes&) {
  call.parallelFor(y.count(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t b = begin; b < end; ++b) {
      float sum = start ? (*start)[b]() : 0;
      for (int64_t i = 0; i < x[b].size(0); ++i) y[b](i) = sum += x[b](i);
    }
  });
  return opc::ok();
}

template <class T>
opc::Status positive(opc::Call&, opc::In<T, 1> x, opc::NewOut<T, 1> values, opc::Out<opc::Wide<T>, 0> total,
                     const PositiveAttributes&) {
  int64_t count = 0;
  for (int64_t i = 0; i < x.size(0); ++i) count += x(i) > 0 ? 1 : 0;
  const opc::Out<T, 1> kept = values.allocate({count});
  total() = 0;
  for (int64_t i = 0, next = 0; i < x.size(0); ++i) {
    if (x(i) > 0) total() += kept(next++) = x(i);
  }
  return opc::ok();
}

template <class T>
opc::Status split(opc::Call&, opc::In<T, 1> x, opc::List<opc::NewOut<T>> parts, opc::Out<int32_t, 0> type,
                  const SplitAttributes& attributes) {
  const int64_t length = x.size(0) / attributes.N;
  for (int64_t k = 0; k < attributes.N; ++k) {
    const opc::Out<T> part = parts[k].allocate({length});
    for (int64_t i = 0; i < length; ++i) part(i) = x(k * length + i);
  }
  type() = opc::kTypeOf<T>;
  return opc::ok();
}

opc::Status identity(opc::Call&, opc::List<opc::In<opc::Any>> xs, opc::List<opc::NewOut<opc::Any>> ys,
                     const IdentityAttributes&) {
  for (size_t k = 0; k < xs.size(); ++k) {
    const opc::Out<opc::Any> y = ys[k].allocate(xs[k].shape());
    for (int64_t i = 0; i < y.count(); ++i) std::memcpy(y.address(i), xs[k].address(i), y.elementBytes());
  }
  return opc::ok();
}

template <class From>
opc::Status convert(opc::Call&, opc::In<From, 1> x, opc::Out<opc::Any, 1> y, const ConvertAttributes&) {
  if constexpr (std::is_same_v<From, int32_t>) {
    const auto copy = [&](auto typed) {
      for (int64_t i = 0; i < x.size(0); ++i) typed(i) = typename decltype(typed)::Element(x(i));
    };
    if (opc::visit<double, opc::float16>(y, copy)) return opc::ok();
  }
  return opc::notImplemented();
}

opc::Status describe(opc::Call& call, opc::Out<opc::String, 0> text, const DescribeAttributes& a) {
  using Modes = DescribeAttributes::Modes;
  const opc::Status joined = opc::invalidArgument(
      a.flag, " ", a.small, " ", a.big, " ", a.tiny, " ", a.z.imag, " ", a.name.size(), " ",
      a.padding == DescribeAttributes::Padding::kEmpty ? "none" : "some", " ", a.modes[0] == Modes::kY, " ", a.sizes,
      " ", a.flags, " ", a.types, " ", opc::List<int64_t>(a.dims.sizes, a.dims.ndim), " ",
      std::string_view(a.value.text.data, a.value.text.size), " ", std::string_view(a.f.text.data, a.f.text.size));
  text() = call.string(joined.message);
  return opc::ok();
}

opc::Status misbehave(opc::Call& call, opc::NewOut<float, 2> y, const MisbehaveAttributes& attributes) {
  using How = MisbehaveAttributes::How;
  const How how = attributes.how;
  if (how == How::kForget) return opc::ok();
  const opc::Out<float, 2> out = y.allocate({how == How::kHuge ? int64_t{1} << 58 : 1, how == How::kRank ? 3 : 2});
  if (how == How::kThrow) throw std::runtime_error("oops");
  if (how == How::kThrowInt) throw 1;
  if (how == How::kTwice) y.allocate({1, 2});
  if (how == How::kTask) call.parallelFor(8, 1, [](int64_t, int64_t) { throw std::runtime_error("in a task"); });
  if (how == How::kCrash) std::abort();
  if (how == How::kStray) out(0, -1) = 1;
  return how == How::kFail ? opc::invalidArgument("100% ", out.shape()) : opc::ok();
}

}  // namespace probe_kernels
