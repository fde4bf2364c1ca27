#include "toolchain/workshop.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "backend/parts.h"
#include "support/files.h"
#include "support/mapped.h"
#include "toolchain/contents.h"
#include "toolchain/dependencies.h"
#include "toolchain/grouping.h"
#include "toolchain/run_path.h"
#include "toolchain/run_tools.h"

namespace opc::toolchain {
namespace {

namespace fs = std::filesystem;

using Role = bindings::Unit::Role;

void expectOutput(const Command& command, const fs::path& output) {
  if (std::error_code ignored; fs::exists(output, ignored)) return;
  throw EnvironmentError(fmt::format("{} reported success, but wrote no {}: is it a C++ compiler?", command.front(),
                                     output.filename().string()));
}

// Debug information and GCC's bytecode name the sources, but may be compressed, so their sections count as a mention.
bool mayMention(std::string_view object, std::string_view folder) {
  return std::ranges::any_of(std::array<std::string_view, 4>{folder, ".debug_", ".zdebug_", ".gnu.lto_"},
                             [&](std::string_view sign) { return object.find(sign) != std::string_view::npos; });
}

// One run of the compiler.
struct Job {
  const Compilation* compilation;
  Command flags;  // those that choose its parts too
  Seen seen;
  fs::path object;
  CacheKey anywhere;
  CacheKey here;  // for an object that mentions its folder, and so perhaps its lines too

  Role role() const { return compilation->unit.role; }
  // Not all that hand-written code depends on is known, and a GPU's code lies in files that the assembler reads.
  bool isCached() const { return role() != Role::Dispatch && role() != Role::Module && !seen.files.empty(); }
  // The longest are to start first.
  auto rank() const { return std::pair(role() == Role::Binding || role() == Role::Runtime, seen.bytesOfParts); }
};

// The groups of the unit's parts, or an empty one for all of it.
std::vector<std::vector<std::string>> groupsOf(const bindings::Unit& unit, Contents& contents, bool optimised,
                                               Favoured favoured) {
  // The first takes GCC some seconds. Without the optimiser, most of the time goes to what all ops share.
  constexpr size_t kGroupBytes = 20 << 10;
  constexpr size_t kUnoptimisedGroupBytes = 400 << 10;
  constexpr size_t kMostApart = 16;
  if (unit.parts.size() <= 1) return {unit.parts};
  const auto parts = mapped<Part>(unit.parts, [&](const std::string& name) {
    return Part{name, contents.seenFrom(unit.path, {&name, 1}).bytesOfParts};
  });
  const bool apart = favoured == Favoured::Rebuilds && parts.size() <= kMostApart;
  return groupParts(parts, !optimised ? kUnoptimisedGroupBytes : apart ? 0 : kGroupBytes);
}

Command flagsFor(const Compilation& compilation, std::span<const std::string> parts) {
  Command flags = compilation.flags;
  if (compilation.unit.role == Role::Rare) flags.insert(flags.begin(), "-O1");
  if (compilation.unit.role == Role::Binding) flags.emplace_back(kListAllHeaders);
  if (!parts.empty()) flags.push_back(fmt::format("-D{}", kOnlyPartsMacro));
  for (const std::string& part : parts) flags.push_back(fmt::format("-D{}{}", kPartMacro, part));
  return flags;
}

// Tells opc's files from the user's among those that a compiler read.
class Origins {
 public:
  Origins(const fs::path& folder, std::span<const SourceText> generated) {
    for (const SourceText& file : generated) generated_[fs::weakly_canonical(folder / file.path)] = &file;
  }

  // Adds the others to `foreign`. Returns whether opc's are all in the job's key, with the text that they have there:
  // another build may have replaced them meanwhile.
  bool sort(const Job& job, std::vector<fs::path>& foreign) const {
    bool known = true;
    for (const fs::path& file : filesRead(job.object)) {
      if (const auto own = generated_.find(fs::weakly_canonical(file)); own != generated_.end()) {
        known = known && job.seen.files.contains(own->second) && readFile(file) == own->second->text;
      } else {
        foreign.push_back(file);
      }
    }
    return known;
  }

 private:
  std::map<fs::path, const SourceText*> generated_;
};

}  // namespace

Workshop::Workshop(const Target& target) : toolchain_(target) { key_.add(toolchain_.identity()).add(target.name); }

const fs::path& Workshop::folder() { return (folder_ ? *folder_ : folder_.emplace()).path(); }

Objects Workshop::compile(std::span<const Compilation> compilations, const fs::path& sources,
                          std::span<const SourceText> generated, std::string_view place, Favoured favoured) {
  Contents contents(generated);
  Objects objects;
  std::vector<Job> jobs;
  for (const Compilation& compilation : compilations) {
    for (const auto& parts : groupsOf(compilation.unit, contents, toolchain_.given().optimise(), favoured)) {
      Job job{&compilation, flagsFor(compilation, parts), contents.seenFrom(compilation.unit.path, parts),
              folder() / fmt::format("{}.o", objectCount_++), key_};
      for (const std::string& flag : job.flags) job.anywhere.add(flag);
      job.anywhere.add(job.seen.code.text());
      job.here = CacheKey(job.anywhere).add(place).add(job.seen.whole.text());
      objects.files.push_back(job.object);
      std::optional<std::string> cached;
      for (const CacheKey& key : {job.anywhere, job.here}) {
        if (job.isCached() && !cached) cached = cache_.load(key);
      }
      cached ? writeFile(job.object, *cached) : jobs.push_back(std::move(job));
    }
  }
  std::ranges::stable_sort(jobs, std::greater(), &Job::rank);

  const std::string mention = (fs::absolute(sources) / "").parent_path();
  const auto commands = mapped<Command>(jobs, [&](const Job& job) {
    Command flags = job.flags;
    // A framework's macros use __FILE__, which would tie the object to the folder.
    if (job.role() == Role::Binding) flags.push_back(fmt::format("-fmacro-prefix-map={}/=", mention));
    return toolchain_.compile(sources, job.compilation->unit.path, job.object, flags);
  });
  const Origins origins(sources, generated);
  const std::vector<fs::path> named = toolchain_.given().files();
  std::set<fs::path> usersFiles(named.begin(), named.end());
  // Each object is kept at once, so that a build that fails or is stopped need not start over.
  runTools(commands, folder(), [&](size_t i) {
    const Job& job = jobs[i];
    expectOutput(commands[i], job.object);
    std::vector<fs::path> foreign;
    const bool known = origins.sort(job, foreign);
    const bool isBinding = job.role() == Role::Binding;  // only its list has the system's headers, and so is whole
    if (!isBinding) usersFiles.insert(foreign.begin(), foreign.end());
    if (!job.isCached() || !known || (!foreign.empty() && !isBinding)) return;
    UserFlags flags = toolchain_.given();
    flags.add(job.flags);
    std::string bytes = readFile(job.object);
    const CacheKey& key = mayMention(bytes, mention) ? job.here : job.anywhere;
    cache_.store(key, std::move(bytes), foreign, possibleRivals(foreign, flags.folders()));
  });
  objects.usersFiles.assign(usersFiles.begin(), usersFiles.end());
  return objects;
}

fs::path Workshop::runLinker(std::span<const fs::path> objects, const fs::path& name, const Command& flags) {
  fs::path binary = folder() / name;
  const Command command = toolchain_.link(objects, binary, flags);
  runTools({&command, 1}, folder());
  expectOutput(command, binary);
  return binary;
}

// conda's compilers, among others, write their own folder into whatever they link. That is where their C++ library is,
// which may be newer than the system's. So what is needed of it is linked in, unless a framework will bring its own.
fs::path Workshop::link(std::span<const fs::path> objects, const fs::path& name, const Command& flags) {
  UserFlags asked = toolchain_.given();
  asked.add(flags);
  asked.add({environmentVariable("LD_RUN_PATH")});
  const auto isAskedFor = [&](std::string_view place) { return asked.mentions(place); };
  fs::path binary = runLinker(objects, name, flags);
  std::string bytes = readFile(binary);
  if (!pruneRunPath(bytes, isAskedFor)) return binary;
  if (std::ranges::none_of(flags, [](const std::string& flag) { return flag.starts_with("-l"); })) {
    Command standalone = flags;
    standalone.emplace_back("-static-libstdc++");
    bytes = readFile(runLinker(objects, name, standalone));
    pruneRunPath(bytes, isAskedFor);
  }
  writeExecutable(binary, bytes);
  return binary;
}

LinkedProgram Workshop::linkProgram(const Objects& objects, Command flags) {
  const fs::path list = folder() / "linked.d";
  flags.insert(flags.end(), {"-Xlinker", "--dependency-file=" + list.string()});
  LinkedProgram program = {runLinker(objects.files, "program", flags)};
  std::set<fs::path> sources(objects.usersFiles.begin(), objects.usersFiles.end());
  for (const fs::path& file : filesLinked(list)) {
    if (!file.lexically_normal().native().starts_with(folder().lexically_normal().native())) sources.insert(file);
  }
  program.sources.assign(sources.begin(), sources.end());
  return program;
}

}  // namespace opc::toolchain
