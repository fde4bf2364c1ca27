"""An editor's side of the Language Server Protocol."""

import json
import os
import select
import subprocess

from support import OPC

PATIENCE = 60  # seconds, so that a hang fails
CAPABILITIES = {
    "textDocument": {
        "hover": {"contentFormat": ["plaintext", "markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "completion": {"completionItemKind": {"valueSet": list(range(1, 26))}},
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix"]}}},
    }
}


def framed(message):
    content = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
    return b"Content-Length: %d\r\n\r\n%s" % (len(content), content)


class Client:
    def __init__(self, *options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen([OPC, "lsp", *options], **pipes)
        self.unread = b""
        self.unasked = []  # what came that was no reply

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.kill()
        self.process.__exit__(*failure)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def fill(self):
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "the server is silent"
        data = os.read(self.process.stdout.fileno(), 1 << 20)
        assert data, f"the server ended with status {self.process.wait()}: {self.process.stderr.read()}"
        self.unread += data

    def read(self):
        while b"\r\n\r\n" not in self.unread:
            self.fill()
        header, self.unread = self.unread.split(b"\r\n\r\n", 1)
        length = int(header.removeprefix(b"Content-Length: "))
        while len(self.unread) < length:
            self.fill()
        content, self.unread = self.unread[:length], self.unread[length:]
        message = json.loads(content.decode())
        assert message.pop("jsonrpc") == "2.0"
        return message

    def notify(self, method, **params):
        self.write(framed({"method": method, "params": params}))

    def request(self, method, **params):
        self.write(framed({"id": 7, "method": method, "params": params}))
        while "method" in (message := self.read()):
            self.unasked.append(message)
        assert message["id"] == 7, message
        return message

    def start(self, capabilities=CAPABILITIES):
        self.offers = self.request("initialize", capabilities=capabilities)["result"]["capabilities"]
        self.notify("initialized")
        return self

    def open(self, uri, text):
        self.notify("textDocument/didOpen", textDocument={"uri": uri, "languageId": "op", "version": 1, "text": text})

    def change(self, uri, text, version=2, **more):
        document = {"uri": uri, "version": version}
        self.notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": text, **more}])

    def ask(self, feature, uri, **params):
        reply = self.request(f"textDocument/{feature}", textDocument={"uri": uri}, **params)
        assert "result" in reply, reply
        return reply["result"]

    def news(self, method):
        """The parameters of such messages since the last call. A request brings out all that is due."""
        self.request("$/nothing")
        messages, self.unasked = self.unasked, []
        return [message["params"] for message in messages if message["method"] == method]

    def published(self):
        return {each["uri"]: each["diagnostics"] for each in self.news("textDocument/publishDiagnostics")}

    def ending(self):
        """The exit status and standard error."""
        return self.process.wait(PATIENCE), self.process.stderr.read().decode()
