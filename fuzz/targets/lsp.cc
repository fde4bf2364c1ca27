// What an editor sends to `opc lsp`. A changed byte would seldom leave a header true, so the start of the input tells
// how much of the protocol it holds:
//   Content-   the whole stream
//   {          a message on each line, after `initialize`
//   otherwise  a document, with `$` wherever the cursor asks for everything
#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "fuzz/harness.h"
#include "lsp/framing.h"
#include "lsp/positions.h"
#include "lsp/server.h"

namespace opc::fuzz {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kLibrary = R"(package library

// Eps is small.
const Eps = 1e-6
type Small = int8 | uint8
func Twice(x float32) float32 { return x + x }
op Double[T Float](x T[..., D]) (y T[..., D]) { attr n int64 = 1; y = x + x }
)";

constexpr std::string_view kInitialize = R"({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
  "capabilities": {"textDocument": {"hover": {"contentFormat": ["markdown"]},
                                    "documentSymbol": {"hierarchicalDocumentSymbolSupport": true}}}}})";

// Stands for the disk, which is never touched. /saved.op holds the input, since no message can hold bad UTF-8.
class TwoFiles : public Files {
 public:
  explicit TwoFiles(std::string_view saved) : saved_(saved) {}

  fs::path identityOf(const fs::path& path) const override { return path.lexically_normal(); }
  bool isFile(const fs::path& path) const override { return path == "/library.op" || path == "/saved.op"; }
  FileId load(const fs::path& path, Sources& sources, Diagnostics&) const override {
    return sources.add(path.string(), std::string(path == "/library.op" ? kLibrary : saved_));
  }

 private:
  std::string_view saved_;
};

bool isOrdered(const Json& first, const Json& second) {
  return std::tie(first.at("line"), first.at("character")) <= std::tie(second.at("line"), second.at("character"));
}

void requireSoundRanges(const Json& part, std::string_view message) {
  if (!part.is_structured()) return;
  if (part.contains("start")) require(isOrdered(part["start"], part["end"]), "a range runs forward", message);
  if (part.contains("selectionRange")) {
    const Json &inner = part["selectionRange"], &outer = part["range"];
    require(isOrdered(outer["start"], inner["start"]) && isOrdered(inner["end"], outer["end"]),
            "a symbol holds its name", message);
  }
  for (const Json& each : part) requireSoundRanges(each, message);
}

class Editor {
 public:
  explicit Editor(std::string_view saved) : files_(saved), server_(files_, {.targets = {findTarget("amd64")}}) {}

  // Returns how many of the messages that come back are results.
  size_t write(std::string_view bytes) {
    const size_t results = read(server_.receive(bytes));
    return results + read(server_.idle());
  }

  void notify(std::string_view method, const Json& params) { send({{"method", method}, {"params", params}}); }

  void ask(std::string_view method, const Json& params) {
    require(send({{"id", 1}, {"method", method}, {"params", params}}) == 1, "a sound request has a result", method);
  }

 private:
  size_t send(Json message) {
    message["jsonrpc"] = "2.0";
    return write(lsp::framed(message.dump(-1, ' ', false, Json::error_handler_t::replace)));
  }

  size_t read(const std::string& bytes) {
    reader_.append(bytes);
    size_t results = 0;
    while (const std::optional<std::string_view> content = reader_.next()) {
      const Json message = Json::parse(*content);
      const std::string reason =
          message.value("/error/message"_json_pointer, "") + message.value("/params/message"_json_pointer, "");
      require(!reason.starts_with("internal error"), "the server meets no internal error", *content);
      requireSoundRanges(message, *content);
      results += message.count("result");
    }
    return results;
  }

  TwoFiles files_;
  lsp::Server server_;
  lsp::MessageReader reader_;
};

void tryDocument(std::string_view marked) {
  constexpr size_t kMostCursors = 4;
  std::string text;
  std::vector<uint32_t> cursors;
  for (const char c : marked) {
    if (c != '$') text += c;
    if (c == '$' && cursors.size() < kMostCursors) cursors.push_back(static_cast<uint32_t>(text.size()));
  }
  Editor editor(text);
  editor.write(lsp::framed(kInitialize));
  Json params;
  params["textDocument"] = {{"uri", "file:///main.op"}, {"version", 1}, {"text", text}};
  editor.notify("textDocument/didOpen", params);
  params["textDocument"].erase("text");
  editor.ask("textDocument/documentSymbol", params);
  editor.ask("textDocument/formatting", params);
  const lsp::Positions positions(text);
  for (const uint32_t cursor : cursors) {
    const auto [line, character] = positions.positionOf(cursor);
    params["position"] = {{"line", line}, {"character", character}};
    params["range"] = {{"start", params["position"]}, {"end", params["position"]}};
    for (const std::string feature : {"hover", "definition", "completion", "codeAction"}) {
      editor.ask("textDocument/" + feature, params);
    }
  }
}

}  // namespace

void tryInput(std::string_view input) {
  if (input.starts_with("Content-")) {
    constexpr size_t kPiece = 37;  // a pipe cuts anywhere
    Editor editor(input);
    for (size_t at = 0; at < input.size(); at += kPiece) editor.write(input.substr(at, kPiece));
  } else if (input.starts_with('{')) {
    Editor editor(input);
    editor.write(lsp::framed(kInitialize));
    for (size_t start = 0, end = 0; start < input.size(); start = end + 1) {
      end = std::min(input.find('\n', start), input.size());
      editor.write(lsp::framed(input.substr(start, end - start)));
    }
  } else {
    tryDocument(input);
  }
}

}  // namespace opc::fuzz
