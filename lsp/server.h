// The language server, as a machine from bytes to bytes. It reads no file but through `files`, and throws nothing for
// any input.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "diagnostics/load.h"
#include "driver/options.h"

namespace opc::lsp {

class Server {
 public:
  // `files` must outlive it.
  Server(const Files& files, driver::CommonOptions options);
  ~Server();

  // Takes the next piece of the editor's stream, cut anywhere, and returns what to send back.
  std::string receive(std::string_view bytes);
  // Returns the diagnostics of what has changed. Called when no input waits, it skips texts that are out of date.
  std::string idle();
  // Frees what is out of date. Best called once the output has been sent.
  void tidy();
  // The stream has ended.
  void close();

  // After `exit` or `close`, or a header that cannot be read. It takes no more input then.
  bool finished() const;
  // Why the stream could not be read, or empty.
  const std::string& failure() const;
  // 0 after `shutdown`, otherwise 1.
  int exitStatus() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace opc::lsp
