#include "lsp/analysis.h"

#include "diagnostics/json.h"
#include "frontend/unicode.h"
#include "interop/interop.h"

namespace opc::lsp {

namespace fs = std::filesystem;

Analysis::Analysis(const Workspace& workspace, const Document& document)
    : options(workspace.options),
      root(sources.add(document.path.string(), document.text)),
      files_(workspace),
      checker_(sources, options.targets, diagnostics) {
  views_.emplace(root, View{document.uri, Positions(sources[root].text)});
  checker_.useFiles(files_);
  record.passed = &workspace.passed;
  checker_.recordIn(record);
  checker_.discardBodies();
  for (const check::Op& op : checker_.checkFile(root).ops) interop::checkFrameworkParts(op.signature, diagnostics);
}

const Analysis::View& Analysis::viewOf(FileId file) {
  if (const auto found = views_.find(file); found != views_.end()) return found->second;
  const auto& [path, text] = sources[file];
  const Document* buffer = files_.workspace.bufferOf(path);
  const bool hidesMark = buffer == nullptr && text.starts_with(syntax::kByteOrderMark);
  View view{buffer != nullptr ? buffer->uri : opc::uriOf(path),
            Positions(text, hidesMark ? syntax::kByteOrderMark.size() : 0)};
  return views_.emplace(file, std::move(view)).first->second;
}

const Outline& Analysis::outlineOf(FileId file) { return outlines_.try_emplace(file, record, file).first->second; }

fs::path Analysis::WatchedFiles::identityOf(const fs::path& path) const { return workspace.identityOf(path); }

bool Analysis::WatchedFiles::isFile(const fs::path& path) const {
  sought.insert(identityOf(path));
  return workspace.isFile(path);
}

FileId Analysis::WatchedFiles::load(const fs::path& path, Sources& into, Diagnostics& faults) const {
  return workspace.load(path, into, faults);
}

}  // namespace opc::lsp
