#include "lsp/workspace.h"

#include "frontend/unicode.h"
#include "lsp/analysis.h"
#include "lsp/uri.h"

namespace opc::lsp {

namespace fs = std::filesystem;

Document& Workspace::set(const std::string& uri, std::string text, int32_t version) {
  const fs::path path = pathOf(uri).value_or(fs::path(uri).filename());
  Document& document = documents[uri];
  if (document.analysis) outdated_ = std::move(document.analysis);
  document = {uri, path, identityOf(path), std::move(text), version};
  outdateReadersOf(document.identity);
  return document;
}

void Workspace::close(const std::string& uri) {
  if (const auto closed = documents.extract(uri)) outdateReadersOf(closed.mapped().identity);
}

void Workspace::noteChangeOnDisk(const std::string& uri) {
  if (const auto path = pathOf(uri)) outdateReadersOf(identityOf(*path));
}

void Workspace::noteLostMessage() {
  lostMessage_ = true;
  for (auto& [uri, document] : documents) document.inDoubt = true;
}

Document* Workspace::find(const std::string& uri) {
  if (const auto open = documents.find(uri); open != documents.end()) return &open->second;
  const std::optional<fs::path> path = pathOf(uri);
  Sources sources;
  Diagnostics ignored;
  const FileId file = path && isFile(*path) ? load(*path, sources, ignored) : FileId{};
  if (!file) return nullptr;
  std::string_view text = sources[file].text;
  if (text.starts_with(syntax::kByteOrderMark)) text.remove_prefix(syntax::kByteOrderMark.size());  // as editors do
  unopened_ = {
      .uri = uri, .path = *path, .identity = identityOf(*path), .text = std::string(text), .inDoubt = lostMessage_};
  return &unopened_;
}

void Workspace::outdateReadersOf(const fs::path& identity) {
  for (auto& [uri, document] : documents) {
    if (!document.analysis || !document.analysis->imports(identity)) continue;
    document.analysis.reset();
    document.published = false;
  }
}

Analysis& Workspace::analysisOf(Document& document) const {
  constexpr size_t kMostRemembered = 1 << 18;
  if (passed.size() > kMostRemembered) passed.clear();
  if (!document.analysis) document.analysis = std::make_shared<Analysis>(*this, document);
  return *document.analysis;
}

const Document* Workspace::bufferOf(const fs::path& path) const {
  if (path.is_relative()) return nullptr;
  const fs::path identity = identityOf(path);
  for (const auto& [uri, document] : documents) {
    if (document.identity == identity) return &document;
  }
  return nullptr;
}

// A relative path comes from a buffer without a file. The server's own folder means nothing to that.
fs::path Workspace::identityOf(const fs::path& path) const {
  return path.is_relative() ? path : saved_.identityOf(path);
}

bool Workspace::isFile(const fs::path& path) const {
  return path.is_absolute() && (bufferOf(path) != nullptr || saved_.isFile(path));
}

FileId Workspace::load(const fs::path& path, Sources& sources, Diagnostics& diagnostics) const {
  const Document* buffer = bufferOf(path);
  return buffer != nullptr ? sources.add(path.string(), buffer->text) : saved_.load(path, sources, diagnostics);
}

}  // namespace opc::lsp
