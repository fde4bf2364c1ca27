#include "lsp/server.h"

#include <fmt/format.h>

#include <utility>

#include "lsp/framing.h"
#include "lsp/replies.h"
#include "support/files.h"
#include "support/limits.h"

namespace opc::lsp {
namespace {

Json capabilitiesFor(const Client& client) {
  // Whole texts: checking costs far more than sending, and then a message that is lost does no lasting harm.
  constexpr int kFullSync = 1;
  return {
      {"positionEncoding", "utf-16"},
      {"textDocumentSync", {{"openClose", true}, {"change", kFullSync}, {"save", true}}},
      {"hoverProvider", true},
      {"definitionProvider", true},
      {"completionProvider", {{"triggerCharacters", Json::array({".", "@"})}}},
      {"documentSymbolProvider", true},
      {"documentFormattingProvider", true},
      {"codeActionProvider", client.quickFixes ? Json{{"codeActionKinds", Json::array({"quickfix"})}} : Json(false)}};
}

Client clientOf(const RpcValue& capabilities) {
  const RpcValue text = capabilities["textDocument"];
  return {.markdownHover = text["hover"]["contentFormat"].prefers("markdown"),
          .markdownCompletion = text["completion"]["completionItem"]["documentationFormat"].prefers("markdown"),
          .allIcons = text["completion"]["completionItemKind"]["valueSet"].isPresent(),
          .nestedSymbols = text["documentSymbol"]["hierarchicalDocumentSymbolSupport"].isTrue(),
          .quickFixes = text["codeAction"]["codeActionLiteralSupport"].isPresent(),
          .watchesFiles = capabilities["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"].isTrue()};
}

std::pair<uint32_t, uint32_t> offsetsOf(const RpcValue& range, const Positions& positions) {
  const uint32_t begin = positions.offsetOf(range["start"].position());
  const uint32_t end = positions.offsetOf(range["end"].position());
  if (end < begin) throw RpcError(RpcError::kInvalidParams, "a range ends before it starts");
  return {begin, end};
}

void applyChange(const RpcValue& change, std::string& text) {
  if (!change["range"].isPresent()) {
    text = change["text"].string();
    return;
  }
  const auto [begin, end] = offsetsOf(change["range"], Positions(text));
  text.replace(begin, end - begin, change["text"].string());
  if (text.size() > Limits::kMessageBytes) {
    throw RpcError(RpcError::kInvalidParams,
                   fmt::format("a document is larger than the limit of {} MiB", Limits::kMessageBytes >> 20));
  }
}

// Runs `work`, and returns what stopped it.
template <class Work>
std::optional<RpcError> attempt(Work work) {
  try {
    work();
    return std::nullopt;
  } catch (const RpcError& error) {
    return error;
  } catch (const EnvironmentError& error) {
    return RpcError(RpcError::kRequestFailed, error.what());
  } catch (const std::bad_alloc&) {
    return RpcError(RpcError::kInternalError, "out of memory");
  } catch (const std::exception& error) {
    return RpcError(RpcError::kInternalError, std::string("internal error: ") + error.what());
  }
}

}  // namespace

class Server::State {
 public:
  State(const Files& files, driver::CommonOptions options) : workspace_(files, std::move(options)) {}

  enum class Stage : uint8_t { New, Running, ShutDown };
  Stage stage = Stage::New;
  bool finished = false;
  std::string failure;
  std::string output;

  void receive(std::string_view bytes) {
    if (finished) return;
    reader_.append(bytes);
    try {
      for (std::optional<std::string_view> content; !finished && (content = reader_.next());) handle(*content);
    } catch (const FramingError& error) {
      failure = error.what();
      finished = true;
      sendError(nullptr, RpcError(RpcError::kParseError, failure));
    }
  }

  void close() {
    if (!std::exchange(finished, true) && reader_.isWithinMessage()) failure = "the input ends within a message";
  }

  void tidy() { workspace_.tidy(); }

  void publishChanged() {
    if (finished || stage != Stage::Running) return;
    for (auto& entry : workspace_.documents) {
      Document& document = entry.second;
      if (std::exchange(document.published, true)) continue;
      const auto error = attempt([&] {
        notify("textDocument/publishDiagnostics", {{"uri", document.uri},
                                                   {"version", document.version},
                                                   {"diagnostics", diagnosticsReply(workspace_.analysisOf(document))}});
      });
      if (error) complain(fmt::format("{} (while checking {})", error->what(), document.uri));
    }
  }

 private:
  void send(Json message) {
    message["jsonrpc"] = "2.0";
    output += framed(message.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  void sendError(const Json& id, const RpcError& error) {
    send({{"id", id}, {"error", {{"code", static_cast<int>(error.code)}, {"message", error.what()}}}});
  }

  void notify(std::string_view method, Json params) { send({{"method", method}, {"params", std::move(params)}}); }

  // A notification has no reply to carry its error.
  void complain(const std::string& message) { notify("window/logMessage", {{"type", 1}, {"message", message}}); }

  void handle(std::string_view content) {
    Json id;
    const auto error = attempt([&] {
      const Json message = parseMessage(content);
      if (!message.is_object()) throw RpcError(RpcError::kInvalidRequest, "a message must be an object");
      if (!message.contains("method") && (message.contains("result") || message.contains("error"))) return;  // a reply
      const bool isRequest = message.contains("id");
      if (isRequest && !message["id"].is_number_integer() && !message["id"].is_string()) {
        throw RpcError(RpcError::kInvalidRequest, "id must be an integer or a string");
      }
      if (isRequest) id = message["id"];
      if (!message.contains("jsonrpc") || message["jsonrpc"] != "2.0")
        throw RpcError(RpcError::kInvalidRequest, "jsonrpc must be \"2.0\"");
      if (!message.contains("method") || !message["method"].is_string())
        throw RpcError(RpcError::kInvalidRequest, "method must be a string");
      const auto& method = message["method"].get_ref<const std::string&>();
      const Json absent;
      const RpcValue params(message.contains("params") ? message["params"] : absent, "params");
      if (isRequest) return send({{"id", id}, {"result", answer(method, params)}});
      if (const auto ignored = attempt([&] { heed(method, params); })) {
        complain(fmt::format("{} (so {} is ignored)", ignored->what(), method));
      }
    });
    if (!error) return;
    if (id.is_null()) workspace_.noteLostMessage();
    sendError(id, *error);
  }

  Json answer(const std::string& method, const RpcValue& params) {
    if (method == "initialize") return initialize(params);
    if (stage == Stage::New) throw RpcError(RpcError::kServerNotInitialized, "`initialize` must come first");
    if (stage == Stage::ShutDown) throw RpcError(RpcError::kInvalidRequest, "the server has been shut down");
    publishChanged();  // so that no reply runs ahead of the diagnostics that it is about
    if (method == "shutdown") {
      stage = Stage::ShutDown;
      return nullptr;
    }
    if (method == "textDocument/hover") {
      const auto [analysis, offset] = cursorOf(params);
      return hoverReply(analysis, offset, client_);
    }
    if (method == "textDocument/definition") {
      const auto [analysis, offset] = cursorOf(params);
      return definitionReply(analysis, offset);
    }
    if (method == "textDocument/completion") {
      const auto [analysis, offset] = cursorOf(params);
      return completionReply(analysis, offset, client_);
    }
    if (method == "textDocument/documentSymbol")
      return symbolsReply(workspace_.analysisOf(documentOf(params)), client_);
    if (method == "textDocument/formatting") return formattingReply(editableOf(params));
    if (method == "textDocument/codeAction") return codeActions(params);
    throw RpcError(RpcError::kMethodNotFound, fmt::format("there is no method {}", method));
  }

  // Other notifications are ignored, as the protocol wants.
  void heed(const std::string& method, const RpcValue& params) {
    finished = method == "exit";
    if (stage != Stage::Running) return;
    const RpcValue named = params["textDocument"];
    if (method == "initialized") {
      watchFiles();
    } else if (method == "textDocument/didOpen") {
      const std::string& uri = named["uri"].string();
      const std::string& text = named["text"].string();
      workspace_.set(uri, text, named["version"].integer());
    } else if (method == "textDocument/didChange") {
      change(params);
    } else if (method == "textDocument/didSave") {
      Document& document = bufferOf(params);  // a way to notice changes on disk in an editor that watches no files
      document.analysis.reset();
      document.published = false;
    } else if (method == "textDocument/didClose") {
      notify("textDocument/publishDiagnostics", {{"uri", bufferOf(params).uri}, {"diagnostics", Json::array()}});
      workspace_.close(named["uri"].string());
    } else if (method == "workspace/didChangeWatchedFiles") {
      for (const RpcValue& change : params["changes"].items()) workspace_.noteChangeOnDisk(change["uri"].string());
    }
  }

  void change(const RpcValue& params) {
    Document& document = bufferOf(params);
    bool inDoubt = std::exchange(document.inDoubt, true);  // in case this throws
    std::string text = document.text;
    for (const RpcValue& each : params["contentChanges"].items()) {
      applyChange(each, text);
      inDoubt &= each["range"].isPresent();
    }
    const RpcValue named = params["textDocument"];
    workspace_.set(named["uri"].string(), std::move(text), named["version"].integer()).inDoubt = inDoubt;
  }

  Json initialize(const RpcValue& params) {
    if (stage != Stage::New) throw RpcError(RpcError::kInvalidRequest, "`initialize` may come only once");
    params.object();
    client_ = clientOf(params["capabilities"]);
    stage = Stage::Running;
    return {{"capabilities", capabilitiesFor(client_)}, {"serverInfo", {{"name", "opc"}, {"version", OPC_VERSION}}}};
  }

  void watchFiles() {
    if (!std::exchange(client_.watchesFiles, false)) return;
    Json registration = {{"id", "op-files"}, {"method", "workspace/didChangeWatchedFiles"}};
    registration["registerOptions"]["watchers"].push_back(Json{{"globPattern", "**/*.op"}});
    send({{"id", "watch"},
          {"method", "client/registerCapability"},
          {"params", {{"registrations", Json::array({registration})}}}});
  }

  Json codeActions(const RpcValue& params) {
    Analysis& analysis = editableOf(params);
    const auto [begin, end] = offsetsOf(params["range"], analysis.positionsOf(analysis.root));
    const RpcValue only = params["context"]["only"];
    return only.isPresent() && !only.lists("quickfix") && !only.lists("") ? Json::array()
                                                                          : codeActionReply(analysis, begin, end);
  }

  Document& bufferOf(const RpcValue& params) {
    const std::string& uri = params["textDocument"]["uri"].string();
    const auto found = workspace_.documents.find(uri);
    if (found == workspace_.documents.end())
      throw RpcError(RpcError::kInvalidParams, fmt::format("{} is not open", uri));
    return found->second;
  }

  Document& documentOf(const RpcValue& params) {
    const std::string& uri = params["textDocument"]["uri"].string();
    Document* document = workspace_.find(uri);
    if (document == nullptr)
      throw RpcError(RpcError::kInvalidParams, fmt::format("{} is not open, and cannot be read", uri));
    return *document;
  }

  Analysis& editableOf(const RpcValue& params) {
    Document& document = documentOf(params);
    if (document.inDoubt) {
      throw RpcError(
          RpcError::kRequestFailed,
          "the text may be out of date, since a message could not be read; change the document or open it again");
    }
    return workspace_.analysisOf(document);
  }

  std::pair<Analysis&, uint32_t> cursorOf(const RpcValue& params) {
    Analysis& analysis = workspace_.analysisOf(documentOf(params));
    return {analysis, analysis.positionsOf(analysis.root).offsetOf(params["position"].position())};
  }

  MessageReader reader_;
  Workspace workspace_;
  Client client_;
};

Server::Server(const Files& files, driver::CommonOptions options)
    : state_(std::make_unique<State>(files, std::move(options))) {}

Server::~Server() = default;

std::string Server::receive(std::string_view bytes) {
  state_->receive(bytes);
  return std::exchange(state_->output, {});
}

std::string Server::idle() {
  state_->publishChanged();
  return std::exchange(state_->output, {});
}

void Server::tidy() { state_->tidy(); }

void Server::close() { state_->close(); }

bool Server::finished() const { return state_->finished; }

const std::string& Server::failure() const { return state_->failure; }

int Server::exitStatus() const { return state_->stage == State::Stage::ShutDown && failure().empty() ? 0 : 1; }

}  // namespace opc::lsp
