// `opc bench`: the time of one call, as a built library would take it.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "diagnostics/codes/run.h"
#include "diagnostics/json.h"
#include "driver/bench_data.h"
#include "driver/bench_remarks.h"
#include "driver/commands.h"
#include "driver/prepared_call.h"
#include "runtime/cpu/simd/isa.h"
#include "support/files.h"
#include "support/mapped.h"
#include "tensors/tensor.h"
#include "toolchain/device_build.h"
#include "toolchain/process.h"

namespace opc::driver {
namespace {

using tensors::NativeTensor;
using toolchain::NativeResult;
using toolchain::NativeTiming;

// The copy that the kernel is compared with takes as much again, or twice as much for a `ref`.
int64_t mostBytes() { return int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE) / 4; }

std::string threeDigits(double number) {
  return fmt::format("{:.{}f}", number, number < 9.995 ? 2 : number < 99.95 ? 1 : 0);
}

std::string timeText(double seconds) {
  if (seconds < 0.9995e-6) return threeDigits(seconds * 1e9) + " ns";
  if (seconds < 0.9995e-3) return threeDigits(seconds * 1e6) + " µs";
  return seconds < 0.9995 ? threeDigits(seconds * 1e3) + " ms" : threeDigits(seconds) + " s";
}

std::string typeText(const NativeTensor& tensor) {
  return fmt::format("{}[{}]", name(tensor.kind), fmt::join(tensor.shape, ", "));
}

bool checkKind(Session& session, const Argument& argument, Kind kind) {
  if (!is(kind, kString | kOpaque)) return true;
  session.diagnostics.report(argument.span, code::kArgumentType,
                             fmt::format("{} is of type {}, which `opc bench` cannot time", argument.name, name(kind)));
  return false;
}

bool checkInputs(Session& session, const std::vector<NamedTensor>& inputs) {
  double total = 0;
  for (const auto& [input, label, tensor] : inputs) {
    if (!checkKind(session, *input, tensor->kind)) return false;
    if (std::ranges::count(tensor->shape, 0) > 0) continue;
    auto bytes = static_cast<double>(tensors::elementBytes(tensor->kind));
    for (const int64_t size : tensor->shape) bytes *= static_cast<double>(size);
    total += bytes;
    if (total <= static_cast<double>(mostBytes())) continue;
    session.diagnostics
        .report(input->span, code::kInvalidValue,
                fmt::format("{} is too large: {} takes {:.3g} GB", input->name, typeText(*tensor), bytes * 1e-9))
        .note(fmt::format("all tensors together may take {:.3g} GB, a quarter of this machine's memory",
                          static_cast<double>(mostBytes()) * 1e-9));
    return false;
  }
  return true;
}

// Empty for a hand-written kernel, which is compiled as the flags say.
std::string instructionSetOf(const Signature& signature) {
  if (!signature.hasBody) return "";
  const std::string asked = toolchain::environmentVariable("OPC_ISA");
  return asked == "portable512" ? asked : simd::name(simd::chosenIsa());
}

struct Row : NamedTensor {
  std::string madeUp;  // how, if it was
};

std::vector<Row> rowsOf(const std::vector<NamedTensor>& tensors, std::optional<IntegerRange> range) {
  return mapped<Row>(tensors, [&](const NamedTensor& named) {
    return Row{named, range && lacksData(*named.tensor) ? describeData(named.tensor->kind, *range) : ""};
  });
}

std::string rowsText(const std::vector<Row>& rows, std::string_view role) {
  std::string text;
  for (const Row& row : rows) {
    text += fmt::format("{:<7}{} {}{}{}\n", role, row.name, typeText(*row.tensor), row.madeUp.empty() ? "" : ", ",
                        row.madeUp);
  }
  return text;
}

std::string stringOrNull(const std::string& text) { return text.empty() ? "null" : jsonString(text); }

std::string rowJson(const Row& row) {
  return fmt::format(R"({{"name":{},"type":"{}","shape":[{}]{}}})", jsonString(row.name), name(row.tensor->kind),
                     fmt::join(row.tensor->shape, ","),
                     row.madeUp.empty() ? "" : R"(,"made_up":)" + jsonString(row.madeUp));
}

// Prints them, and returns them as JSON.
std::string showRemarks(Session& session, const std::set<schedule::cpu::Remark>& remarks) {
  std::vector<std::string> objects;
  for (const auto& [line, text] : remarks) {
    session.print(fmt::format("slow   {}{}\n", line > 0 ? fmt::format("line {}: ", line) : "", text));
    objects.push_back(
        fmt::format(R"({{"line":{},"message":{}}})", line > 0 ? std::to_string(line) : "null", jsonString(text)));
  }
  return fmt::format("[{}]", fmt::join(objects, ","));
}

void show(Session& session, const PreparedCall& prepared, Device device, const std::vector<Row>& inputs,
          const NativeTiming& timing) {
  const Signature& signature = *prepared.signature;
  const auto outputs = rowsOf(namedTensors(signature, signature.outputs, timing.result.outputs), std::nullopt);
  const auto gpu = device == Device::Cuda ? std::optional(toolchain::findGpu()) : std::nullopt;
  const std::string isa =
      gpu && signature.hasBody ? fmt::format("sm_{}", gpu->architecture) : instructionSetOf(signature);
  const std::string where =
      gpu ? gpu->name : fmt::format("{} thread{}", timing.threads, timing.threads == 1 ? "" : "s");
  session.print(fmt::format("{}, {}, {}\n{}{}time   {} per call, at best {}\n", signature.name,
                            isa.empty() ? "hand-written" : isa, where, rowsText(inputs, "input"),
                            rowsText(outputs, "output"), timeText(timing.median), timeText(timing.fastest)));
  std::string speeds = R"("gb_per_second":null,"memcpy_gb_per_second":null,"share_of_memcpy":null)";
  if (timing.median > 0 && timing.medianOfCopy > 0) {
    const double speed = static_cast<double>(timing.bytes) * 1e-9 / timing.median;
    const double ofCopy = static_cast<double>(timing.bytes) * 1e-9 / timing.medianOfCopy;
    session.print(fmt::format("speed  {} GB/s, {:.0f}% of {}'s {} GB/s on {} bytes\n", threeDigits(speed),
                              100 * speed / ofCopy, gpu ? "a device copy" : "memcpy", threeDigits(ofCopy),
                              timing.bytes));
    speeds = fmt::format(R"("gb_per_second":{},"memcpy_gb_per_second":{},"share_of_memcpy":{})", speed, ofCopy,
                         speed / ofCopy);
  }
  const std::string remarks = gpu ? "[]" : showRemarks(session, remarksOn(prepared, timing.result));
  session.setField(
      "bench",
      fmt::format(R"({{"op":{},"isa":{},"threads":{},"inputs":[{}],"outputs":[{}],"calls":{},)"
                  R"("seconds":{},"fastest_seconds":{},"bytes":{},{},"device":"{}","gpu":{},"slow":{}}})",
                  jsonString(signature.name), stringOrNull(isa), gpu ? "null" : std::to_string(timing.threads),
                  fmt::join(mapped<std::string>(inputs, rowJson), ","),
                  fmt::join(mapped<std::string>(outputs, rowJson), ","), timing.calls, timing.median, timing.fastest,
                  timing.bytes, speeds, name(device), stringOrNull(gpu ? gpu->name : ""), remarks));
}

void reportData(Diagnostic& error, const std::vector<Row>& inputs) {
  bool any = false;
  for (const Row& row : inputs) {
    if (row.madeUp.empty()) continue;
    error.note(fmt::format("{} was made up: {}", row.name, row.madeUp));
    any = true;
  }
  if (any) error.help("give elements that the op takes, as a .npy file or a list, in place of a shape");
}

}  // namespace

void benchCommand(Session& session, const RunOptions& options) {
  session.setField("bench", "null");
  if (&session.target() != &hostTarget()) {
    throw EnvironmentError("times under an emulator would mean nothing: leave out --target");
  }
  std::optional<PreparedCall> prepared = prepareCall(session, options, Shapes::Allowed);
  if (!prepared) return;
  const Signature& signature = *prepared->signature;
  const toolchain::NativeCall& call = prepared->call;
  const auto canTime = [&](const Argument& output) {
    return !output.typeAttr.empty() || checkKind(session, output, output.kind);
  };
  const std::vector<NamedTensor> inputs = namedTensors(signature, signature.inputs, call.inputs);
  if (!checkInputs(session, inputs) || !std::ranges::all_of(signature.outputs, canTime)) return;
  prepared->options.timed = true;
  const toolchain::NativeModule module(prepared->module, prepared->options);

  const std::vector<IntegerRange> ranges = rangesToTry(call);
  const NativeTiming first = module.time(withData(call, ranges.front()), mostBytes());
  if (first.result.status == NativeResult::Status::Ok)
    return show(session, *prepared, options.devices[0], rowsOf(inputs, ranges.front()), first);
  for (size_t i = 1; i < ranges.size() && first.dataAtFault; ++i) {
    const NativeTiming timing = module.time(withData(call, ranges[i]), mostBytes());
    if (timing.result.status == NativeResult::Status::Ok)
      return show(session, *prepared, options.devices[0], rowsOf(inputs, ranges[i]), timing);
  }
  Diagnostic& error = reportFailure(session, signature, first.result);
  if (first.dataAtFault || first.result.status == NativeResult::Status::Crashed)
    reportData(error, rowsOf(inputs, ranges.front()));
}

}  // namespace opc::driver
