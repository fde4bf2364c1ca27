#include "driver/native.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "codegen/library.h"
#include "driver/cache.h"
#include "driver/tensor.h"
#include "driver/toolchain.h"
#include "driver/wire.h"
#include "support/files.h"

namespace opc::driver {
namespace {

namespace fs = std::filesystem;
using codegen::Unit;

// The library as a program that serves calls.
class RunnerBuild {
 public:
  RunnerBuild(const ir::Module& module, const NativeOptions& options)
      : options_(options), toolchain_(*options.kernels.target), library_(generateLibrary(module, options.kernels)) {
    const codegen::SourceText runner = codegen::runnerSource();
    library_.files.push_back(runner);
    library_.units.push_back({runner.path, Unit::Role::Runtime});
    if (library_.skeleton) library_.files.push_back(*library_.skeleton);
    runtimeKey_.add(toolchain_.identity()).add(options.kernels.target->name);
    CacheKey generated;
    for (codegen::SourceText& file : library_.files) {
      if (file.path == library_.name + ".cc") {
        file.text +=
            fmt::format("extern \"C\" const opc_library* opc_runner_library() {{ return {}_ops(); }}\n", library_.name);
      }
      const bool shared = file.path.starts_with("dlpack/") ||
                          (file.path.starts_with("runtime/") && !file.path.starts_with("runtime/stub/"));
      (shared ? runtimeKey_ : generated).add(file.path).add(file.text);
    }
    key_ = CacheKey(runtimeKey_).add(generated.text());
    for (const fs::path& file : options.handWritten) key_.add(fs::absolute(file).string());
  }

  fs::path program() const {
    if (!cache_.holds(key_)) build();
    return cache_.pathOf(key_);
  }

 private:
  CacheKey keyOf(const Unit& runtimeUnit) const { return CacheKey(runtimeKey_).add(runtimeUnit.path); }

  Command flagsOf(const Unit& unit, const fs::path& folder) const {
    if (unit.role == Unit::Role::Dispatch) return handWrittenFlags(library_, folder, options_.handWritten);
    // These run once for each call, so the time to compile them is all that counts.
    const bool plumbing = unit.path.starts_with("runtime/call/") || unit.path.starts_with("runtime/runner/") ||
                          unit.path == library_.name + ".cc";
    return plumbing ? Command{"-O0"} : Command{};
  }

  void build() const {
    const TemporaryFolder work(cache_.folder());
    const fs::path folder = work.path() / "sources";
    for (const codegen::SourceText& file : library_.files) writeFile(folder / file.path, file.text);
    std::vector<Command> commands;
    std::vector<fs::path> objects;
    for (const Unit& unit : library_.units) {
      const bool cached = unit.role == Unit::Role::Runtime && cache_.holds(keyOf(unit));
      objects.push_back(cached ? cache_.pathOf(keyOf(unit)) : work.path() / fmt::format("{}.o", objects.size()));
      if (!cached) commands.push_back(toolchain_.compile(folder, unit.path, objects.back(), flagsOf(unit, folder)));
    }
    runTools(commands);
    const fs::path program = work.path() / "program";
    // Statically linked, a program needs none of its target's libraries under qemu.
    const bool cross = options_.kernels.target != &hostTarget();
    runTools(std::vector<Command>{toolchain_.link(objects, program, cross ? Command{"-static"} : Command{})});

    std::vector<fs::path> usersFiles;
    for (size_t i = 0; i < objects.size(); ++i) {
      const Unit& unit = library_.units[i];
      if (unit.role == Unit::Role::Dispatch) usersFiles = filesRead(objects[i]);
      if (unit.role == Unit::Role::Runtime && objects[i].extension() == ".o") cache_.store(keyOf(unit), objects[i]);
    }
    std::erase_if(usersFiles, [&](const fs::path& file) { return file.string().starts_with(work.path().string()); });
    cache_.store(key_, program, usersFiles);
    cache_.trim();
  }

  const NativeOptions& options_;
  Toolchain toolchain_;
  codegen::Library library_;
  Cache cache_;
  CacheKey runtimeKey_;
  CacheKey key_;
};

bool changedBetweenElements(const NativeArgument& before, const NativeArgument& after) {
  for (size_t i = 0; i < before.size() && i < after.size(); ++i) {
    if (before[i].storage == after[i].storage) continue;
    std::string allowed = before[i].storage;
    const size_t bytes = elementBytes(before[i].kind);
    forEachPosition(before[i], [&](size_t position) {
      after[i].storage.copy(&allowed[position * bytes], bytes, position * bytes);
    });
    if (allowed != after[i].storage) return true;
  }
  return false;
}

// The runner has looked at the inputs and around the storage; this looks inside it.
void findStrayWrite(const NativeCall& call, const Signature& signature, Reply& reply) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (changedBetweenElements(call.inputs[i], reply.result.inputs[i])) reply.strayWrite = signature.inputs[i].name;
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (changedBetweenElements(call.outputs[i], reply.result.outputs[i])) reply.strayWrite = signature.outputs[i].name;
  }
  if (reply.strayWrite.empty()) return;
  reply.result = {NativeResult::Status::Crashed, fmt::format("{}: the kernel wrote where it must not, in or near {}",
                                                             signature.name, reply.strayWrite)};
}

NativeResult crashOf(const Signature& signature, const Finished& process) {
  std::string message =
      fmt::format("{}: the kernel {}", signature.name, process.signal == SIGALRM ? "ran out of time" : process.how());
  if (!process.errors.empty()) message += "\n" + process.errors.substr(0, process.errors.find_last_not_of('\n') + 1);
  return {NativeResult::Status::Crashed, std::move(message)};
}

}  // namespace

NativeModule::NativeModule(const ir::Module& module, const NativeOptions& options) : target_(options.kernels.target) {
  const RunnerBuild build(module, options);
  command_ = emulatorFor(*target_);
  command_.push_back(build.program());
  for (const ir::Op& op : module.ops) signatures_.push_back(op.signature);
}

std::vector<NativeResult> NativeModule::call(std::span<const NativeCall> calls, const CallOptions& options) const {
  std::vector<std::string> environment;
  if (!options.isa.empty()) environment.push_back("OPC_ISA=" + options.isa);
  std::vector<NativeResult> results;
  while (results.size() < calls.size()) {
    const std::span<const NativeCall> rest = calls.subspan(results.size());
    const Finished process =
        runProcess(command_, encodeRequest(rest, signatures_, options.seconds, *target_), environment);
    std::string_view replies = process.output;
    bool crashed = false;
    for (size_t i = 0; i < rest.size() && !crashed; ++i) {
      const Signature& signature = signatures_[rest[i].op];
      std::optional<Reply> reply = decodeReply(replies, signature, *target_);
      // A sanitizer may report only as the process ends.
      crashed = !reply || (i + 1 == rest.size() && !process.succeeded());
      if (!crashed && options.findStrayWrites) findStrayWrite(rest[i], signature, *reply);
      results.push_back(crashed ? crashOf(signature, process) : std::move(reply->result));
    }
    if (!crashed) std::fputs(process.errors.c_str(), stderr);
  }
  return results;
}

}  // namespace opc::driver
