#include "runtime/cuda/gathering.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "runtime/cuda/device/header.h"

namespace opc::rt::cuda {

FaultRecord* Gathering::watch(Describe describe) {
  if (records_ == nullptr) records_ = queue_.watch(describe, count_);
  return records_ + item_;
}

void Gathering::fetch(void* host, const void* device, size_t bytes) {
  std::vector<char>& copy = fetched_[device];
  if (copy.size() < bytes) {
    copy.resize(bytes);
    queue_.read(copy.data(), device, bytes);
  }
  std::copy_n(copy.begin(), bytes, static_cast<char*>(host));
}

const int64_t* Gathering::upload(const void* words, size_t count) {
  std::vector<int64_t> content(count);
  if (count > 0) std::memcpy(content.data(), words, 8 * count);
  const int64_t*& copy = uploaded_[std::move(content)];
  if (copy == nullptr) copy = reinterpret_cast<const int64_t*>(queue_.upload(words, count));
  return copy;
}

void Gathering::launchTogether(const std::vector<const Pending*>& launches) {
  constexpr int64_t kMostBlocks = 0x7fffffff;
  const Pending& model = *launches.front();
  for (auto next = launches.begin(); next != launches.end();) {
    std::vector<int64_t> rows;
    int64_t blocks = 0;
    int64_t count = 0;
    for (; next != launches.end() && blocks + (*next)->blocks <= kMostBlocks; ++next, ++count) {
      rows.insert(rows.end(), {blocks, (*next)->blocks, (*next)->whole ? 1 : 0});  // a device::Portion
      rows.insert(rows.end(), (*next)->words.begin(), (*next)->words.end());
      blocks += (*next)->blocks;
    }
    const device::Gathered all{queue_.upload(rows.data(), rows.size()), count,
                               static_cast<int64_t>(rows.size()) / count};
    queue_.launch(model.name, static_cast<unsigned>(blocks), model.threads, &all);
  }
}

void Gathering::flush() {
  for (size_t position = 0; !sequences_.empty(); ++position) {
    const auto hasEnded = [&](const std::vector<Pending>& launches) { return launches.size() == position; };
    sequences_.erase(std::remove_if(sequences_.begin(), sequences_.end(), hasEnded), sequences_.end());
    std::map<std::pair<std::string_view, unsigned>, std::vector<const Pending*>> alike;
    for (const std::vector<Pending>& launches : sequences_) {
      const Pending& launch = launches[position];
      if (launch.gathered) {
        alike[{launch.name, launch.threads}].push_back(&launch);
      } else {
        queue_.launch(launch.name, launch.blocks, launch.threads, launch.words.data());
      }
    }
    for (const auto& [kernel, launches] : alike) launchTogether(launches);
  }
}

}  // namespace opc::rt::cuda
