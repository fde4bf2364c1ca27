#include "diagnostics/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

namespace opc {
namespace {

namespace fs = std::filesystem;

using Json = nlohmann::ordered_json;

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Serialises one item at a time, so that a long list never exists as a tree.
template <class Items, class Convert>
std::string dumpEach(const Items& items, Convert convert) {
  std::string out = "[";
  for (const auto& item : items) out.append(out.size() > 1 ? "," : "").append(dump(convert(item)));
  return out += ']';
}

// Adds a field with a serialised value to a serialised object that has some already.
void addField(std::string& object, std::string_view key, std::string_view value) {
  object.back() = ',';
  object.append(dump(key)).append(":").append(value).append("}");
}

std::pair<Position, Position> extentOf(const Report& report, Span span) {
  const Lines& lines = report.lines(span.file);
  return {lines.positionOf(span.begin), lines.positionOf(std::max(span.begin, span.end))};
}

Json withPlace(Json object, const Report& report, Span span) {
  const auto [begin, end] = span.file ? extentOf(report, span) : std::pair<Position, Position>();
  object["file"] = span.file ? Json(report.file(span.file).path) : Json();
  for (const auto& [key, number] : {std::pair("line", begin.line), std::pair("column", begin.column),
                                    std::pair("end_line", end.line), std::pair("end_column", end.column)}) {
    object[key] = span.file ? Json(number) : Json();
  }
  return object;
}

Json jsonDiagnostic(const Report& report, Report::Entry entry) {
  const Diagnostic& diagnostic = *entry.diagnostic;
  Json object;
  object["severity"] = nameOf(entry.severity);
  object["code"] = diagnostic.code.name;
  object["message"] = diagnostic.message;
  object = withPlace(std::move(object), report, diagnostic.span);
  object["label"] = diagnostic.caption;
  object["notes"] = diagnostic.notes;
  object["helps"] = diagnostic.helps;
  Json& related = object["related"] = Json::array();
  for (const Label& label : diagnostic.secondary) {
    related.push_back(withPlace({{"message", label.text}}, report, label.span));
  }
  const std::optional<Fix>& fix = diagnostic.fix;
  object["fix"] = fix && fix->span.file ? withPlace({{"replacement", fix->replacement}}, report, fix->span) : Json();
  return object;
}

// In a message a single brace would start a placeholder.
std::string doubleBraces(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

Json sarifText(std::string_view text) { return {{"text", doubleBraces(text)}}; }

// SARIF forbids `..` in a URI, since where it leads depends on links. A relative path stays so if it ends within the
// current folder.
fs::path withoutDots(const fs::path& path) {
  if (std::find(path.begin(), path.end(), "..") == path.end()) return path.lexically_normal();
  std::error_code ignored;
  const fs::path here = fs::current_path(ignored);
  fs::path resolved;
  for (const fs::path& part : here / path) {
    resolved /= part;
    if (part != "..") continue;
    const fs::path real = fs::weakly_canonical(resolved, ignored);
    resolved = real.empty() ? resolved : real;
  }
  resolved = resolved.lexically_normal();
  const fs::path relative = resolved.lexically_relative(here);
  return path.is_relative() && !relative.empty() && *relative.begin() != ".." ? relative : resolved;
}

Json sarifArtifact(const Report& report, Span span) {
  return {{"uri", uriOf(withoutDots(report.file(span.file).path).string())}};
}

Json sarifRegion(const Report& report, Span span) {
  const auto [begin, end] = extentOf(report, span);
  return {{"startLine", begin.line}, {"startColumn", begin.column}, {"endLine", end.line}, {"endColumn", end.column}};
}

Json sarifLocation(const Report& report, Span span, std::string_view text) {
  Json location;
  location["physicalLocation"] = {{"artifactLocation", sarifArtifact(report, span)},
                                  {"region", sarifRegion(report, span)}};
  if (!text.empty()) location["message"] = sarifText(text);
  return location;
}

Json sarifFix(const Report& report, const Fix& fix) {
  const Json replacement = {{"deletedRegion", sarifRegion(report, fix.span)},
                            {"insertedContent", {{"text", fix.replacement}}}};
  const Json change = {{"artifactLocation", sarifArtifact(report, fix.span)},
                       {"replacements", Json::array({replacement})}};
  return {{"description", sarifText("write `" + fix.replacement + "`")}, {"artifactChanges", Json::array({change})}};
}

Json sarifResult(const Report& report, Report::Entry entry, size_t rule) {
  const Diagnostic& diagnostic = *entry.diagnostic;
  std::string text = diagnostic.message;
  for (const std::string& note : diagnostic.notes) text += "\nnote: " + note;
  for (const std::string& help : diagnostic.helps) text += "\nhelp: " + help;
  Json result = {{"ruleId", diagnostic.code.name},
                 {"ruleIndex", rule},
                 {"level", nameOf(entry.severity)},
                 {"message", sarifText(text)}};
  if (diagnostic.span.file) result["locations"].push_back(sarifLocation(report, diagnostic.span, diagnostic.caption));
  for (size_t id = 0; id < diagnostic.secondary.size(); ++id) {
    Json location = sarifLocation(report, diagnostic.secondary[id].span, diagnostic.secondary[id].text);
    location["id"] = id;  // the schema wants them distinct
    result["relatedLocations"].push_back(std::move(location));
  }
  if (diagnostic.fix && diagnostic.fix->span.file) result["fixes"].push_back(sarifFix(report, *diagnostic.fix));
  return result;
}

Json sarifRule(const CatalogueEntry& entry) {
  const std::string help = doubleBraces(entry.explanation);
  return {{"id", entry.code.name},
          {"shortDescription", sarifText(entry.summary)},
          {"help", {{"text", help}, {"markdown", help}}},
          {"defaultConfiguration", {{"level", nameOf(entry.code.severity)}}}};
}

Json sarifInvocation(std::string_view failure) {
  Json invocation = {{"executionSuccessful", failure.empty()}};
  if (!failure.empty()) {
    invocation["toolExecutionNotifications"].push_back(Json{{"level", "error"}, {"message", sarifText(failure)}});
  }
  return invocation;
}

}  // namespace

std::string renderJson(const Report& report, std::span<const JsonField> results, std::string_view failure) {
  const auto convert = [&](Report::Entry entry) { return jsonDiagnostic(report, entry); };
  std::string object = R"({"diagnostics":)" + dumpEach(report.entries(), convert) + '}';
  for (const auto& [key, value] : results) addField(object, key, value);
  if (!failure.empty()) addField(object, "error", dump(failure));
  return object += '\n';
}

std::string renderSarif(const Report& report, std::string_view failure) {
  Json rules = Json::array();
  std::map<std::string_view, size_t> ruleOfCode;
  for (const Report::Entry entry : report.entries()) {
    const std::string_view code = entry.diagnostic->code.name;
    if (ruleOfCode.emplace(code, rules.size()).second) rules.push_back(sarifRule(catalogueEntry(code)));
  }
  std::string run = dump({{"tool", {{"driver", {{"name", "opc"}, {"version", OPC_VERSION}, {"rules", rules}}}}},
                          {"invocations", Json::array({sarifInvocation(failure)})},
                          {"columnKind", "unicodeCodePoints"}});
  addField(run, "results", dumpEach(report.entries(), [&](Report::Entry entry) {
             return sarifResult(report, entry, ruleOfCode[entry.diagnostic->code.name]);
           }));
  std::string log =
      dump({{"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
            {"version", "2.1.0"}});
  addField(log, "runs", '[' + run + ']');
  return log += '\n';
}

std::string uriOf(std::string_view path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const unsigned char byte : path) {
    const bool plain = std::isalnum(byte) != 0 || byte == '/' || byte == '.' || byte == '-' || byte == '_';
    uri += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

std::string jsonString(std::string_view text) { return dump(text); }

std::string catalogueJson(std::span<const CatalogueEntry> entries) {
  return dumpEach(entries, [](const CatalogueEntry& entry) {
    return Json{{"code", entry.code.name},
                {"severity", nameOf(entry.code.severity)},
                {"summary", entry.summary},
                {"explanation", entry.explanation}};
  });
}

}  // namespace opc
