#include "driver/session.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "check/derivatives.h"
#include "diagnostics/json.h"
#include "diagnostics/text.h"
#include "support/files.h"

namespace opc::driver {
namespace {

constexpr int kInputAtFault = 1;
constexpr int kEnvironmentAtFault = 2;

bool put(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

// A reader that has seen enough, as in `opc ... | head`, is no failure.
void putResult(std::string_view text) {
  if (text.empty() || put(stdout, text) || errno == EPIPE) return;
  throw EnvironmentError(std::string("cannot write to standard output: ") + std::strerror(errno));
}

Report reportOf(const Session& session) {
  const CommonOptions& options = session.options;
  return {session.sources, session.diagnostics, {options.warningsAreErrors, options.silenced, options.notesAreErrors}};
}

}  // namespace

Session::Session(CommonOptions common) : options(std::move(common)) {}

const check::Package& Session::withDerivatives(const check::Package& package) {
  derivatives_ = std::make_shared<const check::WithDerivatives>(package);
  return derivatives_->package;
}

bool Session::failed() const {
  return diagnostics.errorCount() > 0 || (options.warningsAreErrors && reportOf(*this).count(Severity::Error) > 0);
}

void Session::print(std::string_view text) const {
  if (options.format == Format::Text) putResult(text);
}

void Session::setField(std::string key, std::string json) {
  std::erase_if(fields_, [&](const JsonField& field) { return field.first == key; });
  fields_.emplace_back(std::move(key), std::move(json));
}

void Session::deliver(std::string_view text, const std::filesystem::path& file) {
  if (!file.empty()) return writeFile(file, text);
  print(text);
  setField("text", jsonString(text));
}

int Session::finish() { return conclude({}); }

int Session::abandon(std::string_view reason) {
  conclude(reason);
  return complain(reason);
}

int Session::conclude(std::string_view failure) {
  const Report report = reportOf(*this);
  switch (options.format) {
    case Format::Text:
      put(stderr, renderText(report, options.colour));
      break;
    case Format::Json:
      if (!report.entries().empty()) setField("rendered", jsonString(renderText(report, false)));
      putResult(renderJson(report, fields_, failure));
      break;
    case Format::Sarif:
      putResult(renderSarif(report, failure));
      break;
  }
  return report.count(Severity::Error) > 0 ? kInputAtFault : 0;
}

int complain(std::string_view reason) {
  put(stderr, renderComplaint(reason));
  return kEnvironmentAtFault;
}

}  // namespace opc::driver
