// The tensors of a hand-written kernel. A view is cheap to copy, owns nothing, and lasts for the call.
#ifndef OPC_RUNTIME_STUB_VIEWS_H
#define OPC_RUNTIME_STUB_VIEWS_H

#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "runtime/call/invocation.h"

namespace opc {

inline constexpr int kAnyRank = -1;

// The element of a view whose type is known only at run time.
struct Any;

// The element of a tensor of strings. To write new text, take it from Call::string.
struct String : opc_string {
  operator std::string_view() const { return {data, size}; }  // NOLINT(google-explicit-constructor)
  std::string_view view() const { return *this; }
};

// The opc_type of an element type.
template <class T>
inline constexpr opc_type kTypeOf = 0;

template <class T>
class List {
 public:
  List() = default;
  List(const T* items, size_t size) : items_(items), size_(size) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* data() const { return items_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  const T& operator[](size_t i) const { return items_[i]; }

 private:
  const T* items_ = nullptr;
  size_t size_ = 0;
};

// Strides count elements, and may be zero or negative. Indices are not checked.
template <class T, int Rank = kAnyRank>
class View {
 public:
  using Element = std::remove_const_t<T>;
  template <class U>
  using Like = std::conditional_t<std::is_const_v<T>, const U, U>;

  explicit View(const rt::RawView& raw) : raw_(raw) {}

  int rank() const { return Rank == kAnyRank ? raw_.rank : Rank; }
  List<int64_t> shape() const { return {raw_.shape, static_cast<size_t>(rank())}; }
  int64_t size(int dimension) const { return raw_.shape[dimension]; }
  int64_t stride(int dimension) const { return raw_.strides[dimension]; }
  opc_type type() const { return raw_.type; }
  size_t elementBytes() const { return raw_.elementBytes; }
  T* data() const { return reinterpret_cast<T*>(raw_.data); }

  int64_t count() const {
    int64_t count = 1;
    for (int d = 0; d < rank(); ++d) count *= size(d);
    return count;
  }

  // Whether data()[i] is flat(i).
  bool contiguous() const {
    int64_t next = 1;
    for (int d = rank() - 1; d >= 0; next *= size(d--)) {
      if (size(d) != 1 && stride(d) != next) return false;
    }
    return true;
  }

  template <class... Indices>
  T& operator()(Indices... indices) const {
    static_assert(Rank == kAnyRank || sizeof...(Indices) == Rank, "a view takes one index for each dimension");
    int64_t offset = 0;
    [[maybe_unused]] int d = 0;
    ((offset += static_cast<int64_t>(indices) * stride(d++)), ...);
    return data()[offset];
  }

  // Element number i in row-major order, whatever the strides.
  T& flat(int64_t i) const { return data()[offsetOf(i, rank())]; }

  // Its address, which a view of Any has too.
  Like<void>* address(int64_t i) const { return raw_.data + offsetOf(i, rank()) * raw_.elementBytes; }

  // A view of Any as what it holds; type() must be kTypeOf<U>.
  template <class U>
  View<Like<U>, Rank> as() const {
    static_assert(std::is_same_v<Element, Any> || std::is_same_v<Element, U>, "the view has another type");
    return View<Like<U>, Rank>(raw_);
  }

 private:
  template <class, int>
  friend class Batch;

  // Of position i among the first `dimensions`.
  int64_t offsetOf(int64_t i, int dimensions) const {
    int64_t offset = 0;
    for (int d = dimensions - 1; d > 0; i /= size(d--)) offset += i % size(d) * stride(d);
    return dimensions > 0 ? offset + i * stride(0) : 0;
  }

  rt::RawView raw_;
};

template <class T, int Rank = kAnyRank>
using In = View<const T, Rank>;
template <class T, int Rank = kAnyRank>
using Out = View<T, Rank>;

// A tensor declared with `...`: a sequence of views of the declared rank, broadcast as the other arguments ask.
template <class T, int Rank>
class Batch {
 public:
  explicit Batch(const rt::RawView& raw) : whole_(raw) {}

  // The same for every batch of a call.
  int64_t count() const {
    int64_t count = 1;
    for (int d = 0; d < whole_.rank() - Rank; ++d) count *= whole_.size(d);
    return count;
  }

  View<T, Rank> operator[](int64_t i) const {
    rt::RawView raw = whole_.raw_;
    const int batchRank = raw.rank - Rank;
    if (whole_.count() > 0) raw.data += whole_.offsetOf(i, batchRank) * raw.elementBytes;
    return View<T, Rank>({raw.data, Rank, raw.shape + batchRank, raw.strides + batchRank, raw.type, raw.elementBytes});
  }

  // The dimensions of the batch, and then the declared ones.
  View<T> whole() const { return whole_; }

 private:
  View<T> whole_;
};

template <class T, int Rank>
using InBatch = Batch<const T, Rank>;
template <class T, int Rank>
using OutBatch = Batch<T, Rank>;

// An output whose shape the kernel chooses. It allocates each one once, on the calling thread.
template <class T, int Rank = kAnyRank>
class NewOut {
 public:
  NewOut(rt::Invocation& call, rt::Tensor& tensor) : call_(&call), tensor_(&tensor) {}

  opc_type type() const { return tensor_->type; }

  // Takes the whole shape, from any container of int64_t. If it cannot be had, the call ends with an error.
  template <class Sizes>
  Out<T, Rank> allocate(const Sizes& shape) const {
    return Out<T, Rank>(rt::allocateChosen(*call_, *tensor_, shape.size(), shape.data()));
  }
  Out<T, Rank> allocate(std::initializer_list<int64_t> shape) const {
    return allocate(List<int64_t>(shape.begin(), shape.size()));
  }

 private:
  rt::Invocation* call_;
  rt::Tensor* tensor_;
};

// Calls function(view.as<T>()) for the T among Types that a view of Any holds, and returns whether there is one.
template <class... Types, class T, int Rank, class Function>
bool visit(const View<T, Rank>& view, Function&& function) {
  return ((view.type() == kTypeOf<Types> && (function(view.template as<Types>()), true)) || ...);
}

}  // namespace opc

#endif
