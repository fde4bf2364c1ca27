// The editor's buffers, which stand in for their files.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "check/record.h"
#include "diagnostics/load.h"
#include "driver/options.h"

namespace opc::lsp {

class Analysis;

struct Document {
  std::string uri;
  std::filesystem::path path;  // relative, and so in no folder, unless the URI names a file
  std::filesystem::path identity;
  std::string text;
  int32_t version = 0;
  std::shared_ptr<Analysis> analysis;  // null when it is out of date
  bool published = false;              // the editor has the diagnostics of this text and its imports
  bool inDoubt = false;                // a change may have been lost, so an edit of this text could undo the user's
};

class Workspace : public Files {
 public:
  Workspace(const Files& saved, driver::CommonOptions common) : options(std::move(common)), saved_(saved) {}

  const driver::CommonOptions options;
  std::map<std::string, Document> documents;  // by URI
  mutable check::Fingerprints passed;         // the ops of any version of them that had no finding

  Document& set(const std::string& uri, std::string text, int32_t version);
  // Frees the analysis that `set` has put aside. That takes a tenth as long as making one, so it waits for the reply.
  void tidy() { outdated_.reset(); }
  void close(const std::string& uri);
  void noteChangeOnDisk(const std::string& uri);
  // A message could not be read, and it may have opened or changed any document.
  void noteLostMessage();
  // The buffer, or else what the file holds now, valid until the next call. Null if there is neither.
  Document* find(const std::string& uri);
  Analysis& analysisOf(Document& document) const;
  // The buffer of a file, or null.
  const Document* bufferOf(const std::filesystem::path& path) const;

  std::filesystem::path identityOf(const std::filesystem::path& path) const override;
  bool isFile(const std::filesystem::path& path) const override;
  FileId load(const std::filesystem::path& path, Sources& sources, Diagnostics& diagnostics) const override;

 private:
  void outdateReadersOf(const std::filesystem::path& identity);

  const Files& saved_;
  Document unopened_;
  std::shared_ptr<Analysis> outdated_;
  bool lostMessage_ = false;
};

}  // namespace opc::lsp
