// The commands of `opc`. Each reports faults of the input to the session, and throws EnvironmentError for the rest.
#pragma once

#include "driver/options.h"
#include "driver/session.h"

namespace opc::driver {

void checkCommand(Session& session, const CheckOptions& options);
void evalCommand(Session& session, const EvalOptions& options);
void explainCommand(Session& session, const ExplainOptions& options);
void fmtCommand(Session& session, const FmtOptions& options);
void genCommand(Session& session, const GenerateOptions& options);
void buildCommand(Session& session, const GenerateOptions& options);
void loadCommand(Session& session, const LoadOptions& options);
void runCommand(Session& session, const RunOptions& options);
void benchCommand(Session& session, const RunOptions& options);
void testCommand(Session& session, const TestOptions& options);
void importCommand(Session& session, const ConvertOptions& options);
void exportCommand(Session& session, const ConvertOptions& options);
void compatCommand(Session& session, const CompatOptions& options);

}  // namespace opc::driver
