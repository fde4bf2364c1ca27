// One version of a document, checked together with what it imports.
#pragma once

#include <map>
#include <set>
#include <string>

#include "check/record.h"
#include "lsp/outline.h"
#include "lsp/positions.h"
#include "lsp/workspace.h"

namespace opc::lsp {

class Analysis {
 public:
  Analysis(const Workspace& workspace, const Document& document);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  const driver::CommonOptions& options;
  Sources sources;
  const FileId root;  // the document
  Diagnostics diagnostics;
  check::Record record;

  // Whether it imports the file, directly or not, or has looked for it in vain.
  bool imports(const std::filesystem::path& identity) const { return files_.sought.contains(identity); }

  // These are made on first use.
  const std::string& uriOf(FileId file) { return viewOf(file).uri; }
  const Positions& positionsOf(FileId file) { return viewOf(file).positions; }
  const Outline& outlineOf(FileId file);

 private:
  // Notes what the checker asks for.
  struct WatchedFiles : Files {
    explicit WatchedFiles(const Workspace& workspace) : workspace(workspace) {}

    std::filesystem::path identityOf(const std::filesystem::path& path) const override;
    bool isFile(const std::filesystem::path& path) const override;
    FileId load(const std::filesystem::path& path, Sources& into, Diagnostics& faults) const override;

    const Workspace& workspace;
    mutable std::set<std::filesystem::path> sought;
  };

  // A file as the editor knows it.
  struct View {
    std::string uri;
    Positions positions;
  };

  const View& viewOf(FileId file);

  WatchedFiles files_;
  check::Checker checker_;
  std::map<FileId, View> views_;
  std::map<FileId, Outline> outlines_;
};

}  // namespace opc::lsp
