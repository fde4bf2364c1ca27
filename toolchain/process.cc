#include "toolchain/process.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "support/files.h"
#include "support/signals.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view action, int error) {
  throw EnvironmentError(fmt::format("cannot {}: {}", action, std::strerror(error)));
}

// A child's stream. Unlike a pipe it never fills, so nothing can deadlock.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("opc", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail("make a file in memory", errno);
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void fill(std::string_view text) const {
    for (size_t done = 0; done < text.size();) {
      const ssize_t written = pwrite(descriptor_, text.data() + done, text.size() - done, static_cast<off_t>(done));
      if (written < 0) fail("write a program's input", errno);
      done += static_cast<size_t>(written);
    }
  }

  std::string contents() const {
    std::string text(static_cast<size_t>(lseek(descriptor_, 0, SEEK_END)), '\0');
    for (size_t done = 0; done < text.size();) {
      const ssize_t got = pread(descriptor_, text.data() + done, text.size() - done, static_cast<off_t>(done));
      if (got <= 0) fail("read a program's output", errno);
      done += static_cast<size_t>(got);
    }
    return text;
  }

 private:
  int descriptor_;
};

// With no PATH at all, the last resort is the compiler that built opc.
std::string searchPath() {
  const std::string path = environmentVariable("PATH");
  return path.empty() ? "/usr/local/bin:/usr/bin:/bin:" OPC_COMPILER_FOLDER : path;
}

std::vector<char*> pointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void inheritEnvironment(std::vector<std::string>& environment) {
  environment.push_back("PATH=" + searchPath());  // a compiler cannot find its linker without one
  const auto replacing = std::ssize(environment);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::min(std::strcspn(*entry, "=") + 1, std::strlen(*entry)));
    const auto replaces = [&](const std::string& own) { return own.starts_with(name); };
    if (std::none_of(environment.begin(), environment.begin() + replacing, replaces)) environment.emplace_back(*entry);
  }
}

}  // namespace

std::string Finished::how() const {
  return signal != 0 ? fmt::format("was killed: {}", strsignal(signal)) : fmt::format("exited with status {}", status);
}

Finished runProcess(const Command& command, std::string_view input, std::vector<std::string> environment) {
  const auto program = findProgram(command.front());
  if (!program) throw EnvironmentError(fmt::format("cannot find the program {}", command.front()));
  const MemoryFile streams[3];
  streams[0].fill(input);
  inheritEnvironment(environment);
  Command words = command;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams[i].descriptor(), i);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);  // g++ passes no signal on to its children
  SignalDelay delay;
  pid_t child = 0;
  const int error = posix_spawn(&child, program->c_str(), &actions, &attributes, pointersTo(words).data(),
                                pointersTo(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) fail("run " + command.front(), error);
  delay.alsoKill(child);
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail("wait for " + command.front(), errno);
  }
  if (SignalDelay::signalIsWaiting()) throw EnvironmentError("interrupted");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 0, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          streams[1].contents(), streams[2].contents()};
}

std::optional<fs::path> findProgram(const std::string& name) {
  std::error_code error;
  if (name.find('/') != std::string::npos)
    return fs::exists(name, error) ? std::optional<fs::path>(name) : std::nullopt;
  std::istringstream folders(searchPath());
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path path = fs::path(folder.empty() ? "." : folder) / name;
    if (access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, error)) return path;
  }
  return std::nullopt;
}

std::string environmentVariable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

}  // namespace opc::toolchain
