#pragma once

#include "driver/options.h"

namespace opc::lsp {

// `opc lsp`: serves the editor on standard input and output, and returns the exit status. Throws EnvironmentError if
// they fail.
int serveStandardStreams(const driver::CommonOptions& options);

}  // namespace opc::lsp
