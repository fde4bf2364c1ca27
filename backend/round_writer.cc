#include "backend/round_writer.h"

#include <fmt/format.h>

#include "backend/cxx/expression.h"
#include "backend/cxx/listing.h"

namespace opc::backend {
namespace {

void writeTables(const ir::Round& round, size_t number, Listing& code) {
  code.open(fmt::format("static constexpr rt::RoundOperand operands{}[] = {{", number));
  for (uint32_t i = 0; i < round.operands.size(); ++i) {
    const ir::RoundOperand& operand = round.operands[i];
    const ir::Buffer& buffer = round.kernel.buffers[{i}];
    const std::string piece =
        operand.axis < 0 && !operand.boxed && !buffer.continues
            ? ""
            : fmt::format(", /*axis=*/{}, /*isRow=*/{}, /*boxed=*/{}{}", operand.axis, operand.isRow, operand.boxed,
                          buffer.continues ? ", /*continues=*/true" : "");
    code.line(fmt::format("{{/*tensor=*/{}, /*batched=*/{}, sizeof({}), /*rank=*/{}{}}},",
                          static_cast<int32_t>(operand.tensor), buffer.batched, cppType(buffer.kind),
                          buffer.shape.size(), piece));
  }
  if (round.operands.empty()) code.line("{},");
  code.close("};");
  if (round.sizes.empty()) return;
  code.open(fmt::format("static constexpr rt::EachSize sizes{}[] = {{", number));
  for (const ir::EachSize& size : round.sizes) {
    code.line(size.argument == ir::RoundOperand::kNone
                  ? "{rt::EachSize::kPosition, 0},"
                  : fmt::format("{{/*argument=*/{}, /*dimension=*/{}}},", size.argument, size.dimension));
  }
  code.close("};");
}

}  // namespace

std::string writeRounds(const Signature& signature, const ir::Kernel& kernel, Device device, std::string_view function,
                        std::span<const RoundSymbols> symbols) {
  Listing code("");
  code.open(fmt::format("bool {}(const rt::Launch& call) {{", function));
  size_t tensors = signature.inputs.size() + signature.outputs.size();
  for (size_t i = 0; i < kernel.rounds.size(); ++i) {
    writeTables(kernel.rounds[i], i, code);
    for (const ir::RoundOperand& operand : kernel.rounds[i].operands) {
      if (operand.tensor != ir::RoundOperand::kNone) tensors = std::max<size_t>(tensors, operand.tensor + 1);
    }
  }
  code.open("static constexpr rt::Round rounds[] = {");
  for (size_t i = 0; i < kernel.rounds.size(); ++i) {
    const ir::Round& round = kernel.rounds[i];
    code.line(fmt::format("{{{}, {},", symbols[i].prepare, symbols[i].run));
    code.line(
        fmt::format(" /*list=*/{}, /*batched=*/{}, /*flat=*/{}, operands{}, /*inputs=*/{}, /*outputs=*/{}, {}, {}{}}},",
                    round.list ? static_cast<int>(*round.list) : -1, round.batched, round.flat.has_value(), i,
                    round.signature.inputs.size(), round.signature.outputs.size(),
                    round.sizes.empty() ? "nullptr" : fmt::format("sizes{}", i), round.sizes.size(),
                    round.batchOf ? fmt::format(", /*batchOf=*/{}", *round.batchOf) : ""));
  }
  if (kernel.rounds.empty()) code.line("{},");
  code.close("};");
  code.line(fmt::format("rt::Rounds all(call, rounds, {}, /*arguments=*/{}, /*tensors=*/{}, /*sizes=*/{});",
                        kernel.rounds.size(), signature.inputs.size() + signature.outputs.size(), tensors,
                        signature.sizeNames.size()));
  code.line(device == Device::Cuda ? "return rt::cuda::runRounds(all, module);" : "return rt::runRounds(all);");
  code.close();
  return code.take();
}

}  // namespace opc::backend
