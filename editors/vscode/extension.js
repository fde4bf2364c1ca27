const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const settings = workspace.getConfiguration("opc");
  const server = { command: settings.get("path"), args: ["lsp", ...settings.get("options")] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "op" }));
  client = new LanguageClient("opc", server, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
