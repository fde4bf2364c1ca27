#include "lsp/standard_streams.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "driver/session.h"
#include "lsp/server.h"
#include "support/files.h"

namespace opc::lsp {
namespace {

constexpr int kForever = -1;

bool isReady(int descriptor, short event, int milliseconds) {
  pollfd wanted{descriptor, event, 0};
  return poll(&wanted, 1, milliseconds) > 0;
}

bool isAlive(pid_t process) { return process > 0 && (kill(process, 0) == 0 || errno == EPERM); }

// Returns false if the editor ends first. A child of the editor may keep the stream open after that.
bool awaitInput(pid_t editor) {
  constexpr int kBetweenLooks = 500;
  while (!isReady(STDIN_FILENO, POLLIN, kBetweenLooks)) {
    if (!isAlive(editor)) return false;
  }
  return true;
}

// An editor may hand over streams that do not block.
void waitToRetry(int descriptor, short event, const std::string& action) {
  if (errno != EINTR && errno != EAGAIN) throw EnvironmentError("cannot " + action + ": " + std::strerror(errno));
  isReady(descriptor, event, kForever);
}

// Returns false if the editor has gone.
bool send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EPIPE) {
      return false;
    } else {
      waitToRetry(STDOUT_FILENO, POLLOUT, "write to standard output");
    }
  }
  return true;
}

}  // namespace

int serveStandardStreams(const driver::CommonOptions& options, pid_t editor) {
  Server server(disk(), options);
  const bool watches = isAlive(editor);  // from inside a container, the editor's process cannot be seen
  std::array<char, 1 << 16> block;
  while (!server.finished()) {
    if (!isReady(STDIN_FILENO, POLLIN, 0)) {
      if (!send(server.idle())) break;
      server.tidy();
    }
    if (watches && !awaitInput(editor)) break;
    const ssize_t got = read(STDIN_FILENO, block.data(), block.size());
    if (got < 0) {
      waitToRetry(STDIN_FILENO, POLLIN, "read standard input");
    } else if (got == 0) {
      send(server.idle());
      server.close();
    } else if (!send(server.receive({block.data(), static_cast<size_t>(got)}))) {
      break;
    }
  }
  if (!server.failure().empty()) driver::complain(server.failure());
  return server.exitStatus();
}

}  // namespace opc::lsp
