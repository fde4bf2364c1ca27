#ifndef OPC_RUNTIME_KERNEL_FLOAT_MODE_H
#define OPC_RUNTIME_KERNEL_FLOAT_MODE_H

#include <cstdint>

namespace opc::rt {

// While it lives, this thread keeps subnormals and rounds to nearest. XLA and TensorFlow flush subnormals on their
// threads, and so would make a result depend on which thread computed it.
class StandardFloatMode {
 public:
  StandardFloatMode() : saved_(read()) {
    if ((saved_ & kUnusual) != 0) write(saved_ & ~kUnusual);
  }
  ~StandardFloatMode() {
    if ((saved_ & kUnusual) != 0) write(saved_);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__x86_64__) || defined(__i386__)
  static constexpr uint32_t kUnusual = 0xe040;  // MXCSR: flush to zero, the rounding mode, denormals are zero
  static uint32_t read() { return __builtin_ia32_stmxcsr(); }
  static void write(uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
  static constexpr uint32_t kUnusual = 0x1c80000;  // FPCR: flush to zero, the rounding mode, flush halves to zero
  static uint32_t read() {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return static_cast<uint32_t>(mode);
  }
  static void write(uint32_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(uint64_t{mode}) : "memory"); }
#else
  static constexpr uint32_t kUnusual = 0;
  static uint32_t read() { return 0; }
  static void write(uint32_t /*mode*/) {}
#endif

  uint32_t saved_;
};

}  // namespace opc::rt

#endif
