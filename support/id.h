#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace opc {

// A typed index into a Store. The default one refers to nothing.
template <class Tag>
struct Id {
  static constexpr uint32_t kNone = UINT32_MAX;
  uint32_t index = kNone;

  explicit constexpr operator bool() const { return index != kNone; }
  friend constexpr auto operator<=>(Id, Id) = default;
};

// A vector addressed by ids. Adding invalidates references, but not ids.
template <class T>
class Store {
 public:
  Id<T> add(T item) {
    items_.push_back(std::move(item));
    return {size() - 1};
  }
  T& operator[](Id<T> id) { return items_[id.index]; }
  const T& operator[](Id<T> id) const { return items_[id.index]; }
  uint32_t size() const { return static_cast<uint32_t>(items_.size()); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  std::vector<T> items_;
};

}  // namespace opc

template <class Tag>
struct std::hash<opc::Id<Tag>> {
  size_t operator()(opc::Id<Tag> id) const noexcept { return id.index; }
};
