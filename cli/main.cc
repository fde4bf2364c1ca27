#include <fcntl.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <new>
#include <string>

#include "cli/arguments.h"
#include "driver/session.h"
#include "support/files.h"

namespace {

// To be called while handling an exception.
std::string reasonOfFailure() {
  try {
    throw;
  } catch (const opc::EnvironmentError& error) {
    return error.what();
  } catch (const std::filesystem::filesystem_error& error) {
    return error.path1().string() + ": " + error.code().message();
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return std::string("internal error: ") + error.what();
  }
}

int run(const opc::cli::Request& request, opc::driver::Session& session) {
  try {
    request.command(session);
  } catch (const std::exception&) {
    return session.abandon(reasonOfFailure());
  }
  return session.finish();
}

void prepareProcess() {
  // A write to a closed pipe or past the limit on a file's size then fails instead of killing. Unlike SIG_IGN, child
  // processes do not inherit this.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, [](int) {});
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, no child can be waited for
  // A file must not take the place of a closed stream.
  for (int stream = 0; stream < 3; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int main(int argc, char** argv) {
  prepareProcess();
  try {
    const opc::cli::Request request = opc::cli::parseArguments({argv + 1, argv + argc});
    opc::driver::Session session(request.common);
    std::exit(run(request, session));  // without the time it takes to free the session
  } catch (const std::exception&) {
    return opc::driver::complain(reasonOfFailure());
  }
}
