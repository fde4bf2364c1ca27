// A parallel-for on XLA's thread pool.
#ifndef OPC_RUNTIME_PYTHON_JAX_THREADS_H
#define OPC_RUNTIME_PYTHON_JAX_THREADS_H

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "runtime/python/jax/frame.h"

namespace opc::hosted {

// The caller may be one of the pool's own threads, so it works too, and waits only for tasks that have begun.
class Threads {
 public:
  explicit Threads(const Frame& frame) : frame_(frame), count_(frame.threads()) {}

  void lendTo(opc_context& context) {
    context.user = this;
    context.threads = static_cast<int32_t>(count_);
    context.parallel_for = [](void* user, int64_t count, Task task, void* closure) {
      static_cast<const Threads*>(user)->parallelFor(count, task, closure);
    };
  }

 private:
  using Task = void (*)(void*, int64_t);

  struct Loop {
    Loop(int64_t count, Task task, void* closure) : count(count), task(task), closure(closure) {}

    void work() {
      int64_t done = 0;
      for (int64_t i = next++; i < count; i = next++, ++done) task(closure, i);
      const std::lock_guard<std::mutex> lock(mutex);
      finished += done;
      if (finished == count) over.notify_one();
    }

    const int64_t count;
    const Task task;
    void* const closure;
    std::atomic<int64_t> next = 0;
    int64_t finished = 0;
    std::mutex mutex;
    std::condition_variable over;
  };
  using Share = std::shared_ptr<Loop>;  // a helper may start after the call has returned

  static void help(void* data) {
    const std::unique_ptr<Share> loop(static_cast<Share*>(data));
    (*loop)->work();
  }

  void parallelFor(int64_t count, Task task, void* closure) const {
    const Share loop = std::make_shared<Loop>(count, task, closure);
    for (int64_t helper = 1; helper < count && helper < count_; ++helper) {
      auto* share = new (std::nothrow) Share(loop);
      if (share == nullptr) break;
      if (!frame_.schedule(help, share)) delete share;
    }
    loop->work();
    std::unique_lock<std::mutex> lock(loop->mutex);
    loop->over.wait(lock, [&] { return loop->finished == count; });
  }

  const Frame& frame_;
  int64_t count_;
};

}  // namespace opc::hosted

#endif
