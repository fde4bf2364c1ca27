// The threads that a call uses when its host lends none.
#ifndef OPC_RUNTIME_CPU_THREADS_H
#define OPC_RUNTIME_CPU_THREADS_H

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "runtime/call/float_mode.h"
#include "runtime/context.h"
#include "runtime/cpu/cpu_quota.h"

namespace opc::rt {

inline constexpr int kMaxThreads = 256;

// Each library has its own, whose workers start when they are first needed and end when it is unloaded. It serves one
// call at a time; a call that finds it busy does its own work.
class __attribute__((visibility("hidden"))) ThreadPool {
 public:
  using Function = void (*)(void* closure, int64_t i);

  static ThreadPool& instance() {
    static ThreadPool pool;
    return pool;
  }

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  ~ThreadPool() {
    pthread_mutex_lock(&state_.mutex);
    state_.stopping = true;
    pthread_cond_broadcast(&state_.wake);
    pthread_mutex_unlock(&state_.mutex);
    for (int i = 0; i < state_.workerCount; ++i) pthread_join(workers_[i], nullptr);
  }

  void run(int count, Function function, void* closure) {
    pthread_mutex_lock(&state_.mutex);
    if (state_.busy || state_.stopping) {
      pthread_mutex_unlock(&state_.mutex);
      for (int i = 0; i < count; ++i) function(closure, i);
      return;
    }
    state_.busy = true;
    if (state_.workerCount < count - 1) startWorkers(count - 1);
    if (const int processor = sched_getcpu(); processor != state_.avoided) keepWorkersOff(processor);
    state_.job = {function, closure, count, 0, count};
    for (int i = 1; i < count; ++i) pthread_cond_signal(&state_.wake);
    takeTasks();
    // The others are about to finish, and to sleep and wake again would take longer.
    for (int turns = 0; turns < kTurnsAwake && state_.job.unfinished > 0; ++turns) {
      pthread_mutex_unlock(&state_.mutex);
      sched_yield();
      pthread_mutex_lock(&state_.mutex);
    }
    while (state_.job.unfinished > 0) pthread_cond_wait(&state_.done, &state_.mutex);
    state_.busy = false;
    pthread_mutex_unlock(&state_.mutex);
  }

 private:
  static constexpr int kTurnsAwake = 1000;

  struct Job {
    Function function;
    void* closure;
    int count;
    int next;
    int unfinished;
  };

  struct State {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    pthread_cond_t done = PTHREAD_COND_INITIALIZER;
    Job job{};
    int workerCount = 0;
    int avoided = -1;  // the processor that the workers keep off
    bool busy = false;
    bool stopping = false;
  };

  // A forked child has none of the workers, and perhaps a mutex that one of them held.
  ThreadPool() {
    pthread_atfork(nullptr, nullptr, [] { instance().state_ = State(); });
  }

  // A worker that cannot be started leaves its tasks to the others. Signals stay with the host's threads.
  __attribute__((cold)) void startWorkers(int count) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (state_.workerCount < count && pthread_create(&workers_[state_.workerCount], nullptr, serve, this) == 0) {
      ++state_.workerCount;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    state_.avoided = -1;
  }

  // In a virtual machine, Linux may wake a worker on the caller's processor and leave it waiting there, call after
  // call.
  __attribute__((cold)) void keepWorkersOff(int processor) {
    state_.avoided = processor;
    cpu_set_t others;
    if (processor < 0 || sched_getaffinity(0, sizeof others, &others) != 0) return;
    CPU_CLR(processor, &others);
    for (int i = 0; i < state_.workerCount; ++i) pthread_setaffinity_np(workers_[i], sizeof others, &others);
  }

  static void* serve(void* self) {
    auto& pool = *static_cast<ThreadPool*>(self);
    pthread_mutex_lock(&pool.state_.mutex);
    for (pool.takeTasks(); !pool.state_.stopping; pool.takeTasks()) {
      pthread_cond_wait(&pool.state_.wake, &pool.state_.mutex);
    }
    pthread_mutex_unlock(&pool.state_.mutex);
    return nullptr;
  }

  // Called with the mutex held.
  __attribute__((noinline)) void takeTasks() {
    Job& job = state_.job;
    while (job.next < job.count) {
      const int task = job.next++;
      pthread_mutex_unlock(&state_.mutex);
      job.function(job.closure, task);
      pthread_mutex_lock(&state_.mutex);
      if (--job.unfinished == 0) pthread_cond_signal(&state_.done);
    }
  }

  State state_;
  pthread_t workers_[kMaxThreads] = {};
};

// Made as the library loads, so that no fork can fall in the middle of making it.
__attribute__((visibility("hidden"))) inline ThreadPool& threadPool = ThreadPool::instance();

// The number that an environment variable holds, or the first of a list such as 4,2. Otherwise -1.
inline long threadsNamedBy(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return -1;
  char* end = nullptr;
  const long count = std::strtol(text, &end, 10);
  if (end == text) return -1;
  end += std::strspn(end, " \t\r\n");
  return *end == '\0' || *end == ',' ? count : -1;
}

// The host's threads, or else the processors that this thread may keep busy. $OPC_NUM_THREADS caps both. Without it,
// $OMP_NUM_THREADS caps the second: a host has settled the number of its own threads already.
inline int availableThreads(const opc_context& context) {
  long count = context.threads;
  long cap = threadsNamedBy("OPC_NUM_THREADS");
  if (context.parallel_for == nullptr) {
    cpu_set_t allowed;
    count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    if (const int quota = CpuQuota::processors(); quota < count) count = quota;
    if (cap < 0) cap = threadsNamedBy("OMP_NUM_THREADS");
  }
  if (cap > 0 && cap < count) count = cap;
  return count < 1 ? 1 : count > kMaxThreads ? kMaxThreads : static_cast<int>(count);
}

// For a task that makes calls of its own. It runs them alone and with malloc: the host's threads are busy, and its
// allocator serves only the caller.
inline constexpr opc_context kAlone = [] {
  opc_context alone = {};
  alone.size = sizeof(alone);
  alone.parallel_for = [](void*, int64_t count, void (*task)(void*, int64_t), void* closure) {
    for (int64_t i = 0; i < count; ++i) task(closure, i);
  };
  alone.threads = 1;
  return alone;
}();

// Every task runs in the standard float mode, on whichever thread.
inline void parallelFor(const opc_context& context, int count, ThreadPool::Function function, void* closure) {
  struct Work {
    ThreadPool::Function function;
    void* closure;
  } work = {function, closure};
  const auto task = [](void* shared, int64_t i) {
    const StandardFloatMode mode;
    const Work& own = *static_cast<const Work*>(shared);
    own.function(own.closure, i);
  };
  if (context.parallel_for != nullptr) {
    context.parallel_for(context.user, count, task, &work);
  } else {
    threadPool.run(count, task, &work);
  }
}

}  // namespace opc::rt

#endif
