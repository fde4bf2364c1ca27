#pragma once

#include <sys/types.h>

#include "driver/options.h"

namespace opc::lsp {

// `opc lsp`: serves the editor on standard input and output, and returns the exit status. Throws EnvironmentError if
// they fail. It also ends when the process `editor` does, if there is such a process at the start.
int serveStandardStreams(const driver::CommonOptions& options, pid_t editor);

}  // namespace opc::lsp
