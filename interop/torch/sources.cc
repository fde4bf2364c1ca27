#include "interop/torch/sources.h"

#include <algorithm>
#include <deque>

#include "interop/torch/bodies.h"
#include "interop/torch/library.h"
#include "interop/torch/mentions.h"
#include "support/files.h"
#include "support/limits.h"

namespace opc::interop::torch {
namespace {

class Build {
 public:
  Build(CppReader& reader, std::span<const std::filesystem::path> searchedFiles)
      : reader_(reader), searchedFiles_(searchedFiles) {}

  std::vector<Schema> read(std::span<const Schema> otherOps) && {
    const bool isWhole =
        reader_.forEachUnit(Framework::Torch, [&](FileId file, const TranslationUnit& unit) { readUnit(file, unit); });
    const bool checking = reader_.purpose() == Purpose::Check;
    if (checking) findBodies(blocks_, reader_);
    sortIntoLibraries(isWhole);
    for (const Schema& schema : otherOps) {
      if (const auto found = byName_.find({schema.name.space, {}}); found != byName_.end())
        found->second->addDeclared(schema);
    }
    std::vector<Schema> schemas;
    for (Library& library : libraries_) {
      if (checking) library.check([&](const OpName& name) { return mentions().has(name); });
      std::ranges::move(library.takeSchemas(), std::back_inserter(schemas));
    }
    return schemas;
  }

 private:
  void readUnit(FileId file, const TranslationUnit& unit) {
    std::set<std::tuple<Span, Span, std::string>> origins;
    for (Block& block : findBlocks(unit, reader_.sources())) {
      // Several files may include the header that has a block.
      const auto origin = origins.emplace(block.span, block.site, block.space).first;
      block.unit = file;
      if (!origins_.contains(*origin)) blocks_.push_back(std::move(block));
    }
    origins_.merge(origins);
  }

  // Where several TORCH_LIBRARY blocks leave their namespace to the build, each file is taken to be built with another.
  void sortIntoLibraries(bool isWhole) {
    std::map<std::string_view, int> owners;
    for (const Block& block : blocks_) {
      if (!block.isSpaceKnown && block.form == BlockForm::Library) ++owners[block.space];
      // A block whose namespace cannot be read may belong to any.
      isWhole = isWhole && !block.space.empty();
    }
    for (const Block& block : blocks_) {
      const bool isApart = owners[block.space] > 1;
      Library*& library = byName_[{block.space, isApart ? block.unit : FileId()}];
      if (library == nullptr) library = &libraries_.emplace_back(block.space, reader_);
      if (isApart || !isWhole) library->markIncomplete();
      library->add(block);
    }
  }

  // Only a warning needs them.
  const Mentions& mentions() {
    if (mentions_) return *mentions_;
    mentions_.emplace();
    std::set<Span> followed;
    std::map<std::string, std::set<std::pair<bool, std::string_view>>> spaces;  // of each name, the unknown ones first
    for (const Block& block : blocks_) {
      for (const Entry& entry : block.entries) {
        const std::optional<OpName> name = entry.text ? leadingName(entry.text->bytes()) : std::nullopt;
        if (!name) continue;
        followed.insert(entry.text->span());
        spaces[name->name].emplace(block.isSpaceKnown, block.space);
      }
    }
    // A namespace that the build defines may be one that another block spells out.
    for (const auto& [name, used] : spaces) {
      if (used.size() > 1 && !used.begin()->first) mentions_->add({"", name});
    }
    for (const FileId file : reader_.files()) mentions_->addCpp(reader_.sources()[file].text, file, followed);
    for (const std::filesystem::path& path : searchedFiles_) mentions_->addPython(readFile(path, Limits::kFileBytes));
    return *mentions_;
  }

  CppReader& reader_;
  std::span<const std::filesystem::path> searchedFiles_;
  std::vector<Block> blocks_;
  std::set<std::tuple<Span, Span, std::string>> origins_;
  std::deque<Library> libraries_;
  std::map<std::pair<std::string, FileId>, Library*> byName_;
  std::optional<Mentions> mentions_;
};

}  // namespace

std::vector<Schema> readCppSources(CppReader& reader, std::span<const Schema> otherOps,
                                   std::span<const std::filesystem::path> searchedFiles) {
  return Build(reader, searchedFiles).read(otherOps);
}

}  // namespace opc::interop::torch
