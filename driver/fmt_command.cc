#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/format.h"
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

// `path` is empty for standard input, which is printed even if it does not change.
void reformat(Session& session, FileId file, const std::filesystem::path& path, bool check) {
  const auto formatted = file ? syntax::formatFile(session.sources, file, session.diagnostics) : std::nullopt;
  if (!formatted) return;
  const bool changed = *formatted != session.sources[file].text;
  if (check && changed) reportUnformatted(session, file, *formatted);
  if (!check && (changed || path.empty())) session.deliver(*formatted, path);
}

}  // namespace

void fmtCommand(Session& session, const FmtOptions& options) {
  if (std::ranges::count(options.paths, "-") > 0) {
    if (options.paths.size() > 1) throw EnvironmentError("`-` stands for standard input, and cannot go with files");
    return reformat(session, loadStandardInput(session.sources, session.diagnostics), {}, options.check);
  }
  for (const Input& input : findInputs(options.paths, {}, InputFilter::OpFiles)) {
    reformat(session, loadFile(input.path, session.sources, session.diagnostics), input.path, options.check);
  }
}

}  // namespace opc::driver
