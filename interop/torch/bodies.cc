#include "interop/torch/bodies.h"

#include <algorithm>
#include <set>

#include "interop/cursor.h"

namespace opc::interop::torch {
namespace {

using Function = std::shared_ptr<KernelFunction>;

// The functions of one name, without its namespaces.
struct Sought {
  std::set<KernelFunction*> declared;
  std::vector<Function> defined;
};
using Search = std::map<std::string, Sought, std::less<>>;

std::set<Sought*> namedIn(std::string_view text, Search& search) {
  std::set<Sought*> named;
  for (TextCursor cursor(text); !cursor.atEnd(); cursor.advance()) {
    const std::string_view word = cursor.takeWhile(isWordCharacter);
    if (const auto found = word.empty() ? search.end() : search.find(word); found != search.end())
      named.insert(&found->second);
  }
  return named;
}

void searchFile(FileId file, Search& search, CppReader& reader) {
  const std::set<Sought*> named = namedIn(reader.sources()[file].text, search);
  const std::optional<TranslationUnit> unit = named.empty() ? std::nullopt : reader.readQuietly(file);
  if (!unit) return;
  CppDefinitions definitions(reader.sources());
  for (size_t i = 0; i < unit->tokens.size(); ++i) definitions.visit(unit->tokens, i);
  KernelReader kernels(definitions);
  for (Sought* sought : named) {
    for (const KernelFunction* declared : sought->declared) {
      Function found = kernels.find(declared->name);
      const auto isFound = [&](const Function& each) { return each->span == found->span; };
      if (found && found->isDefined && !found->isInternal && std::ranges::none_of(sought->defined, isFound))
        sought->defined.push_back(std::move(found));
    }
  }
}

bool writes(const Function& function) {
  return std::ranges::any_of(function->writes, [](const std::optional<Write>& write) { return write.has_value(); });
}

}  // namespace

void findBodies(std::span<Block> blocks, CppReader& reader) {
  Search search;
  for (const Block& block : blocks) {
    for (const Entry& entry : block.entries) {
      KernelFunction* function = entry.kernel ? entry.kernel->function.get() : nullptr;
      if (function != nullptr && !function->isDefined && !function->isInternal)
        search[std::string(withoutQualifiers(function->name))].declared.insert(function);
    }
  }
  // Preprocessing is slow. So files that write nothing are read only to see whether a writing kernel has a rival.
  std::vector<FileId> others;
  for (const FileId file : reader.files()) {
    if (search.empty() || isHeader(reader.sources()[file].path)) continue;
    if (mayWrite(reader.sources()[file].text)) {
      searchFile(file, search, reader);
    } else {
      others.push_back(file);
    }
  }
  std::erase_if(search, [](const auto& each) { return std::ranges::none_of(each.second.defined, writes); });
  if (search.empty()) return;
  for (const FileId file : others) searchFile(file, search, reader);
  for (const auto& [name, sought] : search) {
    for (KernelFunction* declared : sought.declared) {
      const auto isIt = [&](const Function& each) {
        return each->name == declared->name && each->hasParametersOf(*declared);
      };
      if (std::ranges::count_if(sought.defined, isIt) == 1)
        declared->writes = (*std::ranges::find_if(sought.defined, isIt))->writes;
    }
  }
}

}  // namespace opc::interop::torch
