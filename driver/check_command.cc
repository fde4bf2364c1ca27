#include "check/checker.h"
#include "driver/commands.h"
#include "driver/inputs.h"
#include "driver/tensorflow_inputs.h"

namespace opc::driver {

void checkCommand(Session& session, const CheckOptions& options) {
  session.checker().discardBodies();
  std::vector<Input> tensorFlowInputs;
  for (const Input& input : findInputs(options.paths)) {
    if (input.kind != InputKind::Op) {
      tensorFlowInputs.push_back(input);
    } else if (const check::Package* package = session.checkFile(input.path).package) {
      for (const check::Op& op : package->ops) checkTensorFlowParts(session, op.signature);
    }
  }
  if (!tensorFlowInputs.empty()) checkTensorFlowInputs(session, tensorFlowInputs);
}

}  // namespace opc::driver
