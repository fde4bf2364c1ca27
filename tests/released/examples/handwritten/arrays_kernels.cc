// The kernels of arrays.op. Build them with:
//   opc build arrays.op -o out --kernels arrays_kernels.cc
#include "arrays_kernels.h"

#include <limits>
#include <vector>

template <class T>
opc::Status arrays_kernels::concat(opc::Call& /*call*/, opc::In<int32_t, 0> concat_dim, opc::List<opc::In<T>> values,
                                   opc::NewOut<T> output, const ConcatAttributes& /*attributes*/) {
  const opc::List<int64_t> first = values[0].shape();
  const int rank = values[0].rank();
  if (concat_dim() < -rank || concat_dim() >= rank) {
    return opc::invalidArgument("concat_dim is ", concat_dim(), ", but the values have rank ", rank);
  }
  const int axis = concat_dim() < 0 ? concat_dim() + rank : concat_dim();
  std::vector<int64_t> shape(first.begin(), first.end());
  shape[axis] = 0;
  for (const opc::In<T>& value : values) {
    bool joins = value.rank() == rank;
    for (int d = 0; joins && d < rank; ++d) joins = d == axis || value.size(d) == first[d];
    if (!joins || __builtin_add_overflow(shape[axis], value.size(axis), &shape[axis])) {
      return opc::invalidArgument("values of shapes ", first, " and ", value.shape(), " do not join along ", axis);
    }
  }

  const opc::Out<T> joined = output.allocate(shape);
  int64_t rows = joined.count() > 0 ? 1 : 0;
  for (int d = 0; d < axis; ++d) rows *= shape[d];
  int64_t next = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (const opc::In<T>& value : values) {
      const int64_t length = value.count() / rows;
      for (int64_t i = 0; i < length; ++i) joined.flat(next++) = value.flat(row * length + i);
    }
  }
  return opc::ok();
}

template <class T, class Index>
opc::Status arrays_kernels::reshape(opc::Call& call, opc::In<T> tensor, opc::In<Index, 1> shape, opc::NewOut<T> output,
                                    const ReshapeAttributes& /*attributes*/) {
  std::vector<int64_t> sizes(shape.size(0));
  for (int64_t d = 0; d < shape.size(0); ++d) sizes[d] = shape(d);
  const opc::List<int64_t> wanted(sizes.data(), sizes.size());
  int64_t* open = nullptr;
  int64_t product = 1;
  for (int64_t& size : sizes) {
    if (size == -1 && open == nullptr) {
      open = &size;
    } else if (size < 0 || __builtin_mul_overflow(product, size, &product)) {
      return opc::invalidArgument("shape is ", wanted, ", but only one size may be -1, and the product must fit");
    }
  }
  const int64_t count = tensor.count();
  if (open != nullptr ? product == 0 || count % product != 0 : product != count) {
    return opc::invalidArgument("a tensor of shape ", tensor.shape(), " cannot take the shape ", wanted);
  }
  if (open != nullptr) *open = count / product;

  const opc::Out<T> reshaped = output.allocate(sizes);
  call.parallelFor(count, 1 << 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) reshaped.flat(i) = tensor.flat(i);
  });
  return opc::ok();
}

template <class T, class Index>
opc::Status arrays_kernels::min(opc::Call& /*call*/, opc::In<T> input, opc::In<Index, 1> axes, opc::NewOut<T> output,
                                const MinAttributes& attributes) {
  const int rank = input.rank();
  std::vector<bool> reduced(rank);
  for (int64_t i = 0; i < axes.size(0); ++i) {
    if (axes(i) < -rank || axes(i) >= rank) {
      return opc::invalidArgument("axes[", i, "] is ", axes(i), ", but input has rank ", rank);
    }
    reduced[axes(i) < 0 ? axes(i) + rank : axes(i)] = true;
  }
  std::vector<int64_t> shape;
  for (int d = 0; d < rank; ++d) {
    if (!reduced[d] || attributes.keep_dims) shape.push_back(reduced[d] ? 1 : input.size(d));
  }

  using Wide = opc::Wide<T>;
  using Limits = std::numeric_limits<Wide>;
  const opc::Out<T> least = output.allocate(shape);
  for (int64_t i = 0; i < least.count(); ++i)
    least.flat(i) = T(Limits::has_infinity ? Limits::infinity() : Limits::max());
  for (int64_t i = 0; i < input.count(); ++i) {
    // The element's position among the dimensions that stay.
    int64_t position = 0;
    int64_t step = 1;
    int64_t rest = i;
    for (int d = rank - 1; d >= 0; rest /= input.size(d--)) {
      if (reduced[d]) continue;
      position += rest % input.size(d) * step;
      step *= input.size(d);
    }
    const Wide value = input.flat(i);
    if (value < Wide(least.flat(position)) || value != value) least.flat(position) = input.flat(i);
  }
  return opc::ok();
}
