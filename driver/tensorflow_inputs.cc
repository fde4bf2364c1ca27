#include "driver/tensorflow_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "check/checker.h"
#include "consteval/print.h"
#include "diagnostics/json.h"
#include "diagnostics/load.h"
#include "frontend/parse.h"
#include "interop/interop.h"
#include "support/files.h"

namespace opc::driver {
namespace {

// A folder may hold graphs and other protobuf text, which is told by its start.
bool isWanted(const Input& opList) {
  constexpr size_t kStartBytes = size_t{64} << 10;
  return opList.named || interop::looksLikeOpList(readFile(opList.path, kStartBytes));
}

std::vector<Signature> readTensorFlowOps(Session& session, std::span<const Input> inputs, interop::Purpose purpose) {
  std::vector<Signature> ops;
  std::vector<std::filesystem::path> cppFiles;
  for (const Input& input : inputs) {
    if (input.kind == InputKind::Cpp) cppFiles.push_back(input.path);
    if (input.kind != InputKind::OpList || !isWanted(input)) continue;
    if (const FileId file = loadFile(input.path, session.sources, session.diagnostics)) {
      std::ranges::move(interop::readOpList(session.sources, file, session.diagnostics), std::back_inserter(ops));
    }
  }
  const interop::CppOptions options{purpose, session.options.includeFolders, session.options.macros, ops};
  std::ranges::move(interop::readCppSources(cppFiles, options, session.sources, session.diagnostics),
                    std::back_inserter(ops));
  return ops;
}

interop::ConstantTexts constantTexts(const check::Package& package) {
  interop::ConstantTexts texts;
  for (const check::Constant& named : package.constants) {
    const std::string text = constant::exactText(named.value, named.kind);
    texts.emplace(named.name, is(named.kind, kInteger | kBoolean) ? text : fmt::format("({})", text));
  }
  return texts;
}

// Without its comments.
void appendBlock(const syntax::File& file, const syntax::Block& block, std::string& text) {
  text += " {";
  for (const syntax::Statement& statement : block) {
    for (const syntax::ExprId target : statement.targets) text += fmt::format(" {} =", file.textOf(target));
    for (const syntax::ExprId value : statement.values) text += fmt::format(" {},", file.textOf(value));
    for (const syntax::Branch& branch : statement.branches) {
      text += fmt::format(" if {}", branch.condition ? file.textOf(branch.condition) : "true");
      appendBlock(file, branch.body, text);
    }
    text += ';';
  }
  text += " }";
}

interop::FunctionTexts functionTexts(const Sources& sources, FileId id) {
  Diagnostics reportedAlready;
  const syntax::File file = syntax::parseFile(sources, id, reportedAlready);
  interop::FunctionTexts texts;
  if (reportedAlready.errorCount() > 0) return texts;
  for (const syntax::Func& function : file.funcs) {
    std::string& text = texts[std::string(function.name.text)];
    for (const syntax::Parameter& parameter : function.parameters) {
      text += fmt::format("{} {}, ", parameter.name.text, file.textOf(parameter.type));
    }
    if (function.result) text += file.textOf(function.result);
    appendBlock(file, function.body, text);
  }
  return texts;
}

}  // namespace

void checkTensorFlowInputs(Session& session, std::span<const Input> inputs) {
  readTensorFlowOps(session, inputs, interop::Purpose::Check);
}

void checkTensorFlowParts(Session& session, const Signature& signature) {
  interop::checkTensorFlowParts(signature, session.diagnostics);
}

std::vector<interop::DeclaredOp> readOps(Session& session, std::span<const Input> inputs, interop::Purpose purpose) {
  std::vector<interop::DeclaredOp> ops;
  for (const Input& input : inputs) {
    if (input.kind != InputKind::Op) continue;
    const auto [file, package] = session.checkFile(input.path);
    if (package == nullptr) continue;
    const auto constants = std::make_shared<interop::ConstantTexts>();
    const auto functions = std::make_shared<interop::FunctionTexts>();
    if (purpose == interop::Purpose::Compare) {
      *constants = constantTexts(*package);
      *functions = functionTexts(session.sources, file);
    }
    for (const check::Op& op : package->ops) {
      checkTensorFlowParts(session, op.signature);
      ops.push_back({op.signature, package->name, constants, functions});
    }
  }
  for (Signature& signature : readTensorFlowOps(session, inputs, purpose)) ops.push_back({std::move(signature)});
  return ops;
}

void convertOps(Session& session, std::span<const Input> inputs, const std::filesystem::path& output,
                const std::function<std::string(std::span<const Signature>)>& write) {
  for (const Input& input : inputs) {
    if (std::error_code missing; !std::filesystem::equivalent(input.path, output, missing)) continue;
    throw EnvironmentError(fmt::format("{} is both the input and the output", output.string()));
  }
  std::vector<Signature> signatures;
  for (interop::DeclaredOp& op : readOps(session, inputs, interop::Purpose::Convert)) {
    signatures.push_back(std::move(op.signature));
  }
  if (session.failed()) return;
  const std::string text = write(signatures);
  if (session.failed()) return;
  if (output.empty()) {
    session.print(text);
    session.setField("text", jsonString(text));
  } else {
    writeFile(output, text);
  }
}

}  // namespace opc::driver
