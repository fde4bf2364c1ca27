// The `name=VALUE` words of `opc run`, one on each line. The first line names an op.
#include <algorithm>

#include "check/checker.h"
#include "driver/run_arguments.h"
#include "fuzz/harness.h"
#include "support/files.h"
#include "tensors/tensor.h"
#include "tensors/tensor_text.h"

namespace opc::fuzz {
namespace {

constexpr std::string_view kOps = R"(const Third = 1.0 / 3
op Any[T any](x T) (y T)
op Fixed(h float16, c complex64, b bool, s string, q qint8, u uint64)
op Lists[T Float, Ts ...any](x [N]T, w wide(T), mixed Ts) { attr N int64 }
op Attributes() {
    attr i uint64 = 0
    attr f bfloat16 = 0
    attr c complex128 = 0
    attr s []string = {}
    attr t []type = {}
    attr p []shape = {}
}
)";

std::vector<std::string> linesOf(std::string_view text) {
  std::vector<std::string> lines(1);
  for (const char c : text) {
    if (c == '\n') {
      lines.emplace_back();
    } else {
      lines.back() += c;
    }
  }
  return lines;
}

void show(const tensors::NativeTensor& tensor) {
  const size_t stored =
      is(tensor.kind, kString) ? tensor.strings.size() : tensor.storage.size() / tensors::elementBytes(tensor.kind);
  require(stored == tensors::elementCount(tensor), "a tensor has the elements of its shape");
  tensors::tensorText("x", tensor);
}

}  // namespace

void tryInput(std::string_view input) {
  if (input.find('\0') != std::string_view::npos) return;  // no command line has one
  const std::vector<std::string> lines = linesOf(input);
  if (kOps.find("\nop " + lines.front()) == std::string_view::npos) return;
  driver::Session session({});
  const FileId file = session.sources.add("values.op", std::string(kOps));
  const check::Package& package = session.checker().checkFile(file);
  requireNoError(session.sources, session.diagnostics, "the target's own ops are valid");
  const auto op = std::ranges::find(package.ops, lines.front(), [](const auto& each) { return each.signature.name; });
  if (op == package.ops.end()) return;
  try {
    const auto call =
        driver::readArguments(session, file, op->signature, std::span(lines).subspan(1), driver::Shapes::Refused);
    require(call.has_value() != session.failed(), "values are refused exactly if there is an error");
    for (size_t i = 0; call && i < call->inputs.size(); ++i) std::ranges::for_each(call->inputs[i], show);
  } catch (const EnvironmentError&) {
    return;  // a word names a file that cannot be read
  }
  renderAll(session.sources, session.diagnostics);
}

}  // namespace opc::fuzz
