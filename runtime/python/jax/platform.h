// What a call needs of one of XLA's platforms, and the CPU's answer.
#ifndef OPC_RUNTIME_PYTHON_JAX_PLATFORM_H
#define OPC_RUNTIME_PYTHON_JAX_PLATFORM_H

#include "runtime/python/hosted.h"
#include "runtime/python/jax/threads.h"

namespace opc::hosted {

inline size_t countOf(const Buffer& buffer) {
  size_t count = 1;
  for (int d = 0; d < buffer.rank; ++d) count *= buffer.sizes[d];
  return count;
}

class Platform {
 public:
  virtual ~Platform() = default;

  virtual const Place& place() const = 0;
  virtual void lendTo(opc_context& context) = 0;
  // It lasts as long as the platform.
  virtual void* scratch(size_t bytes) = 0;

  // Between the host's memory and a buffer's. They wait for the copy.
  virtual void write(void* data, const void* host, size_t bytes) = 0;
  virtual void read(void* host, const void* data, size_t bytes) = 0;

  // Between a buffer of 32-bit integers and as many 64-bit ones. The second returns whether they all fit.
  virtual void widen(const Buffer& buffer, void* wide) = 0;
  virtual bool narrow(const Buffer& buffer, const void* wide) = 0;
};

// Here XLA lends no scratch memory.
class CpuPlatform final : public Platform {
 public:
  explicit CpuPlatform(const Frame& frame) : threads_(frame) {}

  const Place& place() const override { return place_; }
  void lendTo(opc_context& context) override { threads_.lendTo(context); }
  void* scratch(size_t bytes) override { return blocks_.emplace_back((bytes + 7) / 8).data(); }
  void write(void* data, const void* host, size_t bytes) override { std::memcpy(data, host, bytes); }
  void read(void* host, const void* data, size_t bytes) override { std::memcpy(host, data, bytes); }

  void widen(const Buffer& buffer, void* wide) override {
    for (size_t i = 0, count = countOf(buffer); i < count; ++i) static_cast<int64_t*>(wide)[i] = widened(buffer, i);
  }

  bool narrow(const Buffer& buffer, const void* wide) override {
    const auto* values = static_cast<const int64_t*>(wide);
    for (size_t i = 0, count = countOf(buffer); i < count; ++i) {
      static_cast<uint32_t*>(buffer.data)[i] = static_cast<uint32_t>(values[i]);
      if (widened(buffer, i) != values[i]) return false;
    }
    return true;
  }

 private:
  static int64_t widened(const Buffer& buffer, size_t i) {
    const uint32_t bits = static_cast<const uint32_t*>(buffer.data)[i];
    return buffer.type == Buffer::Type::Int32 ? int64_t{static_cast<int32_t>(bits)} : int64_t{bits};
  }

  Place place_;
  Threads threads_;
  std::vector<std::vector<int64_t>> blocks_;
};

}  // namespace opc::hosted

#endif
