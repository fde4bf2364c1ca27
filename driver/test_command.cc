// `opc test`: compares every instantiation of every op with the reference evaluator.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "driver/commands.h"
#include "lower/lower.h"
#include "lower/unwanted.h"
#include "signature/gradient.h"
#include "support/files.h"
#include "testing/tester.h"
#include "toolchain/device_build.h"
#include "toolchain/kernel_environment.h"

namespace opc::driver {
namespace {

// The ops that were asked for and have a body.
check::Package chooseOps(Session& session, const check::Package& whole, const TestOptions& options) {
  for (const std::string& name : options.ops) {
    if (std::ranges::none_of(whole.ops, [&](const check::Op& op) { return op.signature.name == name; })) {
      throw EnvironmentError(fmt::format("{} has no op named {}", options.file.string(), name));
    }
  }
  check::Package chosen{.name = whole.name, .doc = whole.doc};
  for (const check::Op& op : whole.ops) {
    const std::string& name = op.signature.name;
    if (!options.ops.empty() && std::find(options.ops.begin(), options.ops.end(), name) == options.ops.end()) continue;
    if (options.gradientOnly && isFurther(op.signature.derivation)) continue;
    if (op.signature.hasBody) {
      chosen.ops.push_back(op);
    } else {
      session.print(fmt::format("skip  {}: it has no body\n", name));
    }
  }
  return chosen;
}

// The ops with a body whose derivative this is.
std::vector<check::Op> forwardsOf(const check::Package& whole, const Signature& derived) {
  const auto isBase = [&](const Signature& op) {
    if (!isFurther(derived.derivation)) return op.hasBody && gradientName(op) == derived.name;
    if (derived.derivation == Derivation::Jvp) return op.name == derived.origin;
    return op.derivation == Derivation::Jvp && op.origin == derived.origin;
  };
  std::vector<check::Op> forwards;
  for (const check::Op& op : whole.ops) {
    if (isBase(op.signature)) forwards.push_back(op);
  }
  return forwards;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string placeOf(Device device, const testing::Conditions& conditions) {
  if (device == Device::Cuda) {
    const toolchain::GpuAtHand gpu = toolchain::findGpu();
    return fmt::format("{} (sm_{})", gpu.name, gpu.architecture);
  }
  if (conditions.isas[0].empty()) return std::string(conditions.target->name);
  return fmt::format("{} ({})", conditions.target->name, fmt::join(conditions.isas, ", "));
}

// Adds a JSON object for each op to `rows`.
void testOn(Device device, Session& session, const check::Package& whole, const check::Package& chosen,
            const ir::Module& module, const TestOptions& options, std::vector<std::string>& rows) {
  const std::vector<std::string> isas = testing::instructionSetsOf(session.target(), device);
  ir::Module offered = module;
  lower::offerUnwanted(offered);
  const toolchain::NativeModule native(offered,
                                       {.kernels = {&session.target(), backend::InstructionSets::Allowed, {device}},
                                        .cudaArchitectures = options.cudaArchitectures});
  const testing::Conditions conditions{.file = options.file.string(),
                                       .target = &session.target(),
                                       .isas = isas,
                                       .seed = options.seed,
                                       .quick = options.quick};
  session.print(fmt::format("on {}, with seed {}\n", placeOf(device, conditions), options.seed));
  for (size_t op = 0; op < module.ops.size(); ++op) {
    const std::string& name = module.ops[op].signature.name;
    const std::vector<check::Op> forwards = forwardsOf(whole, module.ops[op].signature);
    const testing::Tally tally =
        testing::testOp(module, native, op, chosen.ops[op], forwards, conditions, session.diagnostics);
    const auto instantiations = std::ssize(module.ops[op].kernels);
    session.print(tally.passed ? fmt::format("ok    {}: {}, {}, {}, {}{}\n", name,
                                             counted(instantiations, "instantiation"), counted(tally.calls, "call"),
                                             counted(tally.values, "value"), counted(tally.errors, "expected error"),
                                             forwards.empty() ? "" : ", " + counted(tally.derivatives, "derivative"))
                               : fmt::format("FAIL  {}\n", name));
    const nlohmann::ordered_json row{{"op", name},
                                     {"passed", tally.passed},
                                     {"instantiations", instantiations},
                                     {"calls", tally.calls},
                                     {"values", tally.values},
                                     {"errors", tally.errors},
                                     {"derivatives", tally.derivatives},
                                     {"device", opc::name(device)}};
    rows.push_back(row.dump());
  }
}

}  // namespace

void testCommand(Session& session, const TestOptions& options) {
  toolchain::checkIsaVariable();
  toolchain::checkThreadsVariable();
  const Session::Checked checked = session.checkFile(options.file);
  if (session.failed()) return;
  const check::Package& whole = session.withDerivatives(*checked.package);
  check::Package chosen = chooseOps(session, whole, options);
  const ir::Module module = lower::lowerPackage(chosen, checked.file, session.sources, session.diagnostics);
  if (session.failed()) return;

  std::erase_if(chosen.ops, [&](const check::Op& op) {
    const auto isIt = [&](const ir::Op& lowered) { return lowered.signature.name == op.signature.name; };
    if (std::ranges::any_of(module.ops, isIt)) return false;
    session.print(fmt::format("skip  {}: it is past a limit\n", op.signature.name));
    return true;
  });

  std::vector<std::string> rows;
  for (const Device device : options.devices) {
    if (!module.ops.empty()) testOn(device, session, whole, chosen, module, options, rows);
  }
  session.setField("tests", fmt::format("[{}]", fmt::join(rows, ", ")));
}

}  // namespace opc::driver
