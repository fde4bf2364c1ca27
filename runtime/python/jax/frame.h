// What the binding needs of XLA. entry.h provides it, and so is all that must be compiled for each release of JAX.
#ifndef OPC_RUNTIME_PYTHON_JAX_FRAME_H
#define OPC_RUNTIME_PYTHON_JAX_FRAME_H

#include "runtime/abi.h"

namespace opc::hosted {

struct Buffer {
  enum class Type : uint8_t { Int32, Uint32, Other };

  void* data;
  Type type;
  int rank;
  const int64_t* sizes;
};

// One call.
class Frame {
 public:
  virtual Buffer argument(size_t position) const = 0;
  virtual Buffer result(size_t position) const = 0;
  virtual size_t resultCount() const = 0;
  virtual bool hasOnly(const char* attribute) const = 0;
  // That attribute, if it is an array.
  virtual const int64_t* words() const = 0;

  virtual int64_t threads() const = 0;
  // These return false if XLA refuses.
  virtual bool schedule(void (*task)(void*), void* data) const = 0;
  virtual bool stream(void*& stream) const = 0;
  virtual bool allocate(size_t bytes, void*& memory) const = 0;
  virtual void release(size_t bytes, void* memory) const = 0;

 protected:
  ~Frame() = default;
};

// library.h and cuda/jax.h define these. They throw nothing.
opc_status serveOnCpu(const opc_library& library, const Frame& frame, opc_error& error);
opc_status refuseGpu(const opc_library& library, const Frame& frame, opc_error& error);
opc_status serveOnCuda(const opc_library& library, const Frame& frame, opc_error& error);
// Waits for the default stream. Gives the driver's result, or -1 if there is no driver.
int waitForCuda(int ordinal);

}  // namespace opc::hosted

#endif
