"""Speaks the Language Server Protocol to a real kiln-lsp."""

import json
import queue
import subprocess
import threading

from support.tools import BIN


def write_database(folder, *commands):
    """Each command is a list of words that ends with its source."""
    entries = [
        {"directory": str(folder), "file": str(words[-1]), "arguments": list(map(str, words))}
        for words in commands
    ]
    (folder / "compile_commands.json").write_text(json.dumps(entries))


class Editor:
    def __init__(self, env, *flags, debounce="0s", capabilities=None):
        self.process = subprocess.Popen(
            [BIN / "kiln-lsp", f"--debounce={debounce}", *flags],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.version = 0
        # What the server sent that was not a reply.
        self.heard = []
        self._calls = 0
        self._incoming = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        if capabilities is not False:
            self.server = self.call("initialize", capabilities=capabilities or {})

    def _read(self):
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            self._incoming.put(json.loads(self.process.stdout.read(int(header.split()[1]))))
        self._incoming.put(None)

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait_for(self, wanted):
        """The next message that `wanted` accepts. The limit only ends a test that would hang."""
        while True:
            message = self._incoming.get(timeout=120)
            assert message, "kiln-lsp ended"
            if "method" in message:
                self.heard.append(message)
            if wanted(message):
                return message

    def call(self, method, **params):
        return self.request(method, **params)["result"]

    def request(self, method, **params):
        """The whole response."""
        self._calls += 1
        self._send(id=self._calls, method=method, params=params)
        return self.wait_for(lambda m: m.get("id") == self._calls and "method" not in m)

    def tell(self, event, path, document=None, **params):
        document = {"uri": path.as_uri(), **(document or {})}
        self._send(method=f"textDocument/{event}", params={"textDocument": document, **params})

    def ask(self, question, path, **params):
        return self.call(f"textDocument/{question}", textDocument={"uri": path.as_uri()}, **params)

    def open(self, path, text=None):
        self.version += 1
        text = path.read_bytes().decode() if text is None else text
        self.tell("didOpen", path, {"languageId": "", "version": self.version, "text": text})
        return self

    def edit(self, path, text):
        self.version += 1
        self.tell("didChange", path, {"version": self.version}, contentChanges=[{"text": text}])
        return self

    def diagnostics(self, path=None):
        """The next that are published for `path`, or else for the latest edit."""
        key, value = ("uri", path.as_uri()) if path else ("version", self.version)
        message = self.wait_for(lambda m: (m.get("params") or {}).get(key) == value)
        return message["params"]["diagnostics"]

    def lenses(self, path):
        """Their titles, by line."""
        found = {}
        for lens in self.ask("codeLens", path):
            found.setdefault(lens["range"]["start"]["line"], []).append(lens["command"]["title"])
        return {line: "\n".join(titles) for line, titles in found.items()}

    def hover(self, path, line):
        answer = self.ask("hover", path, position={"line": line, "character": 0})
        return answer and answer["contents"]["value"]

    def quit(self):
        """The exit status."""
        self.call("shutdown")
        self._send(method="exit")
        return self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
