#include "driver/prepared_call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/names.h"
#include "diagnostics/codes/run.h"
#include "diagnostics/codes/source.h"
#include "lower/lower.h"
#include "signature/gradient.h"
#include "support/split.h"
#include "toolchain/kernel_environment.h"

namespace opc::driver {
namespace {

using toolchain::NativeCall;

const check::Op* findOp(Session& session, const check::Package& package, const RunOptions& options) {
  std::vector<std::string_view> names;
  for (const check::Op& op : package.ops) {
    if (op.signature.name == options.op) return &op;
    if (!isFurther(op.signature.derivation)) names.push_back(op.signature.name);
  }
  Diagnostic& error = session.diagnostics.report(commandLineSpan(session, options.op), code::kUnknownOp,
                                                 fmt::format("{} has no op `{}`", options.file.string(), options.op));
  const auto inSnakeCase = std::ranges::find(names, options.op, snakeCase);
  if (inSnakeCase != names.end()) {
    error.help(fmt::format("did you mean `{}`?", *inSnakeCase));
  } else {
    error.suggest(options.op, names);
  }
  constexpr size_t kMostListed = 20;
  if (!names.empty() && names.size() <= kMostListed) error.note(fmt::format("its ops are {}", fmt::join(names, ", ")));
  return nullptr;
}

// Without a body, an instance need not say which inputs it has.
bool serves(const Graph& instance, const NativeCall& call, const Signature& signature) {
  for (size_t i = 0; i < call.inputs.size() && signature.hasBody; ++i) {
    if (signature.inputs[i].optional && instance.inputs[i].present == call.inputs[i].empty()) return false;
  }
  for (size_t i = 0; i < instance.types.size(); ++i) {
    const std::optional<AttrValue>& value = call.attributes[i];
    if (instance.types[i] != Kind::Invalid && value && std::get<Kind>(value->value) != instance.types[i]) return false;
  }
  return true;
}

// Only what the call needs. Hand-written files may define other ops too, so those stay declared.
check::Package narrowed(const check::Package& package, const check::Op& op, NativeCall& call) {
  const bool hasBody = op.signature.hasBody;
  check::Package part{package.name, package.doc};
  for (const check::Op& each : package.ops) {
    if (&each == &op) {
      call.op = part.ops.size();
      std::erase_if(part.ops.emplace_back(op).instances,
                    [&](const Graph* instance) { return !serves(*instance, call, op.signature); });
    } else if (!hasBody && !isFurther(each.signature.derivation)) {
      part.ops.push_back({each.signature});
    }
  }
  return part;
}

// So that a hand-written template is instantiated only for the call.
void fixTypes(ir::Op& op, const NativeCall& call) {
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const std::optional<AttrValue>& value = call.attributes[i];
    const Kind* kind = value ? std::get_if<Kind>(&value->value) : nullptr;
    if (kind == nullptr) continue;
    for (ir::Kernel& kernel : op.kernels) kernel.types[i] = *kind;
  }
}

}  // namespace

std::optional<PreparedCall> prepareCall(Session& session, const RunOptions& options, Shapes shapes) {
  toolchain::checkIsaVariable();
  toolchain::checkThreadsVariable();
  const auto [file, package] = session.checkFile(options.file);
  if (package == nullptr || session.failed()) return std::nullopt;
  const check::Package& all = session.withDerivatives(*package);
  const check::Op* op = findOp(session, all, options);
  if (op == nullptr) return std::nullopt;
  const Signature& signature = op->signature;
  if (!signature.hasBody && options.kernels.empty()) {
    session.diagnostics.report(signature.span, code::kNoBody, fmt::format("{} has no body", signature.name))
        .help("pass its hand-written kernel with --kernels FILE.cc; `opc gen` writes a skeleton");
    return std::nullopt;
  }
  std::optional<NativeCall> call = readArguments(session, file, signature, options.values, shapes);
  if (!call) return std::nullopt;
  const check::Package part = narrowed(all, *op, *call);
  ir::Module module = lower::lowerPackage(part, file, session.sources, session.diagnostics);
  if (module.ops.empty() && !session.failed())
    session.diagnostics.report(signature.span, code::kLimitExceeded, fmt::format("{} is past a limit", signature.name));
  if (session.failed()) return std::nullopt;

  toolchain::NativeOptions native{{&session.target(), backend::InstructionSets::ThisMachine, options.devices},
                                  options.cudaArchitectures};
  if (!signature.hasBody) {
    native.handWritten = options.kernels;
    fixTypes(module.ops[call->op], *call);
  }
  return PreparedCall{&signature, std::move(module), std::move(native), std::move(*call)};
}

std::vector<NamedTensor> namedTensors(const Signature& signature, const std::vector<Argument>& declared,
                                      const std::vector<toolchain::NativeArgument>& arguments) {
  std::vector<NamedTensor> named;
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (size_t item = 0; item < arguments[i].size(); ++item) {
      named.push_back({&declared[i], tensorName(signature, declared[i], item), &arguments[i][item]});
    }
  }
  return named;
}

Diagnostic& reportFailure(Session& session, const Signature& signature, const toolchain::NativeResult& result) {
  const std::vector<std::string_view> lines = split(result.message, '\n');
  const Code code =
      result.status == toolchain::NativeResult::Status::WrongType ? code::kArgumentType : code::kCallFailed;
  Diagnostic& error = session.diagnostics.report(signature.span, code, std::string(lines[0]));
  error.notes.assign(lines.begin() + 1, lines.end());
  return error;
}

}  // namespace opc::driver
