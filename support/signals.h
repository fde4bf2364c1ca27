#pragma once

#include <sys/types.h>

namespace opc {

// While one of these exists, a signal that would end the process, such as Ctrl-C's, waits for the last of them to go.
// So destructors can clean up first.
class SignalDelay {
 public:
  SignalDelay();
  SignalDelay(const SignalDelay&) = delete;
  SignalDelay& operator=(const SignalDelay&) = delete;
  ~SignalDelay();

  // Has such a signal kill this process group, even if it came already.
  void alsoKill(pid_t group);
  static bool signalIsWaiting();

  // How many groups can be named at a time.
  static constexpr int kMostGroups = 256;

 private:
  int slot_ = -1;
};

}  // namespace opc
