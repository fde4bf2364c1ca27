#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/format.h"
#include "diagnostics/json.h"
#include "diagnostics/load.h"
#include "driver/commands.h"
#include "driver/inputs.h"
#include "frontend/format.h"
#include "frontend/unicode.h"
#include "support/files.h"

namespace opc::driver {
namespace {

// Points at the first difference, and says what it is where that cannot be seen.
void reportUnformatted(Session& session, FileId file, std::string_view formatted) {
  const std::string_view text = session.sources[file].text;
  const auto at = static_cast<uint32_t>(std::ranges::mismatch(text, formatted).in1 - text.begin());
  Diagnostic& diagnostic = session.diagnostics.report({file, at, at}, code::kNotFormatted, "the file is not formatted");
  if (text.starts_with(syntax::kByteOrderMark)) {
    diagnostic.note("it starts with a byte order mark");
  } else if (text.substr(at).starts_with("\r\n")) {
    diagnostic.note("the line ends in CRLF");
  } else if (at == text.size()) {
    diagnostic.note("its last line has no line end");
  } else {
    diagnostic.label("the first difference");
  }
  diagnostic.help("run `opc fmt` on it");
}

void formatStandardInput(Session& session, bool check) {
  const FileId file = loadStandardInput(session.sources, session.diagnostics);
  const auto formatted = file ? syntax::formatFile(session.sources, file, session.diagnostics) : std::nullopt;
  if (!formatted) return;
  if (!check) {
    session.print(*formatted);
    session.setField("text", jsonString(*formatted));
  } else if (*formatted != session.sources[file].text) {
    reportUnformatted(session, file, *formatted);
  }
}

}  // namespace

void fmtCommand(Session& session, const FmtOptions& options) {
  if (std::ranges::count(options.paths, "-") > 0) {
    if (options.paths.size() > 1) throw EnvironmentError("`-` stands for standard input, and cannot go with files");
    return formatStandardInput(session, options.check);
  }
  for (const Input& input : findInputs(options.paths, Wanted::OpFiles)) {
    const FileId file = loadFile(input.path, session.sources, session.diagnostics);
    const auto formatted = file ? syntax::formatFile(session.sources, file, session.diagnostics) : std::nullopt;
    if (!formatted || *formatted == session.sources[file].text) continue;
    if (options.check) {
      reportUnformatted(session, file, *formatted);
    } else {
      writeFile(input.path, *formatted);
    }
  }
}

}  // namespace opc::driver
