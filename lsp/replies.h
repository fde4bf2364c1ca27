// The language features, in the protocol's terms. Offsets are those of the analysed document.
#pragma once

#include "lsp/analysis.h"
#include "lsp/rpc.h"

namespace opc::lsp {

// What the editor says that it can show.
struct Client {
  bool markdownHover = false;
  bool markdownCompletion = false;
  bool allIcons = false;  // those past the protocol's first version too
  bool nestedSymbols = false;
  bool quickFixes = false;
  bool watchesFiles = false;
};

Json diagnosticsReply(Analysis& analysis);
Json codeActionReply(Analysis& analysis, uint32_t begin, uint32_t end);
Json hoverReply(Analysis& analysis, uint32_t offset, const Client& client);
Json definitionReply(Analysis& analysis, uint32_t offset);
Json completionReply(Analysis& analysis, uint32_t offset, const Client& client);
Json symbolsReply(Analysis& analysis, const Client& client);
Json formattingReply(Analysis& analysis);

}  // namespace opc::lsp
