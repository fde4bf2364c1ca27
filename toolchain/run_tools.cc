#include "toolchain/run_tools.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <future>
#include <set>

#include "support/files.h"
#include "support/signals.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

// One line on a terminal, once a build has taken a while.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }

  void show(size_t done, size_t all) {
    shown_ = isatty(STDERR_FILENO) != 0 && environmentVariable("TERM") != "dumb";
    if (shown_) std::fprintf(stderr, "\ropc: compiled %zu of %zu files", done, all);
  }

 private:
  bool shown_ = false;
};

void runSideBySide(std::span<const Command> commands, const fs::path& folder, std::vector<Finished>& results,
                   const std::function<void(size_t)>& succeeded) {
  std::atomic<size_t> next = 0;
  std::vector<std::atomic<bool>> fresh(commands.size());  // it has succeeded, and that is yet to be passed on
  const auto work = [&] {
    for (size_t i = next++; i < commands.size(); i = next++) {
      results[i] = runProcess(commands[i], {}, {"TMPDIR=" + folder.string()});
      fresh[i] = results[i].succeeded();
      if (!results[i].succeeded()) next = commands.size();
    }
  };
  size_t done = 0;
  const auto passOn = [&] {
    for (size_t i = 0; i < commands.size(); ++i) {
      if (!fresh[i].exchange(false)) continue;
      succeeded(i);
      ++done;
    }
  };
  std::vector<std::future<void>> workers(std::min({coreCount(), commands.size(), size_t{SignalDelay::kMostGroups}}));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  Progress progress;
  auto update = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  try {
    for (auto& worker : workers) {
      while (worker.wait_until(update) == std::future_status::timeout) {
        passOn();
        progress.show(done, commands.size());
        update = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
      }
      worker.get();
    }
    passOn();
  } catch (...) {
    next = commands.size();
    throw;
  }
}

}  // namespace

size_t coreCount() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void runTools(std::span<const Command> commands, const fs::path& work, const std::function<void(size_t)>& succeeded) {
  std::vector<Finished> results(commands.size());
  runSideBySide(commands, work, results, succeeded);
  std::set<std::string> warnings;  // the parts of a source may all give the same
  for (size_t i = 0; i < commands.size(); ++i) {
    const std::string output = results[i].output + results[i].errors;
    if (!results[i].succeeded()) {
      throw EnvironmentError(fmt::format("{} {}\n{}", commands[i].front(), results[i].how(), output));
    }
    if (warnings.insert(output).second) std::fputs(output.c_str(), stderr);
  }
}

}  // namespace opc::toolchain
