#include "driver/snapshot.h"

#include <nlohmann/json.hpp>

#include "check/prelude.h"

namespace opc::driver {

namespace fs = std::filesystem;
using nlohmann::json;

fs::path Recorder::identityOf(const fs::path& path) const {
  return identities_.try_emplace(path, Files::identityOf(path)).first->second;
}

std::string Recorder::snapshot(const Sources& sources) const {
  json texts;
  for (uint32_t i = 0; i < sources.size(); ++i) {
    if (const SourceFile& file = sources[{i}]; !check::isPrelude(file)) texts[identityOf(file.path)] = file.text;
  }
  // A path need not be UTF-8. It only has to be mended alike wherever it stands.
  return json{{"root", sources[{0}].path}, {"identities", identities_}, {"texts", texts}}.dump(
      -1, ' ', false, json::error_handler_t::replace);
}

Snapshot::Snapshot(std::string_view text) {
  const json parsed = json::parse(text);
  parsed.at("root").get_to(root_);
  parsed.at("identities").get_to(identities_);
  parsed.at("texts").get_to(texts_);
}

fs::path Snapshot::identityOf(const fs::path& path) const { return identities_.at(path); }

bool Snapshot::isFile(const fs::path& path) const { return identities_.contains(path); }

FileId Snapshot::load(const fs::path& path, Sources& sources, Diagnostics& /*diagnostics*/) const {
  return sources.add(path, texts_.at(identityOf(path)));
}

}  // namespace opc::driver
