// The kernel of unique.op. Build it with:
//   opc build unique.op -o out --kernels unique_kernels.cc
#include "unique_kernels.h"

#include <string_view>
#include <unordered_map>
#include <vector>

namespace {

int64_t keyOf(int64_t number) { return number; }
std::string_view keyOf(const opc::String& text) { return text.view(); }

}  // namespace

template <class T>
opc::Status unique_kernels::unique(opc::Call& /*call*/, opc::In<T, 1> x, opc::NewOut<T, 1> values,
                                   opc::Out<int64_t, 1> positions, const UniqueAttributes& /*attributes*/) {
  std::unordered_map<decltype(keyOf(x(0))), int64_t> seen;
  std::vector<T> firsts;
  for (int64_t i = 0; i < x.size(0); ++i) {
    const auto [entry, isNew] = seen.try_emplace(keyOf(x(i)), firsts.size());
    if (isNew) firsts.push_back(x(i));
    positions(i) = entry->second;
  }
  const opc::Out<T, 1> out = values.allocate({static_cast<int64_t>(firsts.size())});
  for (int64_t i = 0; i < out.size(0); ++i) out(i) = firsts[i];
  return opc::ok();
}
