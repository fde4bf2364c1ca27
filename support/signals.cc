#include "support/signals.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>

namespace opc {
namespace {

constexpr int kSignals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

std::mutex mutex;
int delays = 0;
std::atomic<int> waiting = 0;
std::atomic<pid_t> groups[SignalDelay::kMostGroups];

void onSignal(int signal) {
  const int error = errno;
  waiting = signal;
  for (const std::atomic<pid_t>& slot : groups) {
    if (const pid_t group = slot; group != 0) kill(-group, SIGKILL);
  }
  errno = error;
}

// A signal that is ignored, as under nohup, or that the program handles itself, stays so.
void replaceHandlers(void (*before)(int), void (*after)(int)) {
  for (const int signal : kSignals) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != before) continue;
    action.sa_handler = after;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

SignalDelay::SignalDelay() {
  const std::scoped_lock lock(mutex);
  if (delays++ == 0) replaceHandlers(SIG_DFL, onSignal);
}

SignalDelay::~SignalDelay() {
  const std::scoped_lock lock(mutex);
  if (slot_ >= 0) groups[slot_] = 0;
  if (--delays > 0) return;
  replaceHandlers(onSignal, SIG_DFL);
  if (const int signal = waiting.exchange(0)) std::raise(signal);
}

void SignalDelay::alsoKill(pid_t group) {
  const std::scoped_lock lock(mutex);
  for (int i = 0; i < kMostGroups && slot_ < 0; ++i) {
    if (groups[i] == 0) slot_ = i;
  }
  if (slot_ >= 0) groups[slot_] = group;
  if (signalIsWaiting()) kill(-group, SIGKILL);
}

bool SignalDelay::signalIsWaiting() { return waiting != 0; }

}  // namespace opc
