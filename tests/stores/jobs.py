"""Small compiles for the tests of stores, and a server that gives any answer."""

import contextlib
import http.server
import random
import threading

from support.launcher import RISCV
from support.stores import Runner
from support.tools import run


class Jobs:
    """Each object is over 30 KB, and does not compress."""

    COUNT = 4

    def __init__(self, folder):
        self.folder = folder
        self.expected = []
        for number in range(self.COUNT):
            table = ",".join(map(str, random.Random(number).randbytes(30_000)))
            source = f"const unsigned char t[] = {{{table}}};\nint f(int i) {{ return t[i]; }}\n"
            (folder / f"{number}.c").write_text(source)
            run(*self.command(number), cwd=folder)
            self.expected.append((folder / "out.o").read_bytes())

    @staticmethod
    def command(number):
        return [*RISCV, "-O2", "-g", "-c", f"{number}.c", "-o", "out.o"]

    def build(self, runner, numbers=range(COUNT)):
        """Fails unless each compile is silent, and gives clang's object."""
        for number in numbers:
            (self.folder / "out.o").unlink()
            result = runner.compile(*self.command(number), cwd=self.folder)
            assert result.stdout + result.stderr == ""
            assert (self.folder / "out.o").read_bytes() == self.expected[number]

    def direct_hits(self, variables, numbers=range(COUNT), **more):
        """Of a build on a new runner, which must have nothing to warn of."""
        with Runner(variables, **more) as runner:
            self.build(runner, numbers)
            hits = int(runner.report()["directHits"])
            assert runner.warnings() == []
            return hits


@contextlib.contextmanager
def answering(answer):
    """`answer` takes a request, and gives its status, headers and body. Yields the server, whose
    `requests` are all that came."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def reply(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.append((self.command, self.path, dict(self.headers)))
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(body)

        do_GET = do_PUT = do_CONNECT = reply

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
