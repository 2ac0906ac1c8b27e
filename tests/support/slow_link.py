"""A TCP proxy on loopback that is as slow or as distant as a real network."""

import contextlib
import queue
import socket
import threading
import time


class SlowLink:
    """Takes all that it is sent at once, as a router with deep buffers does. It ends a connection
    once that has carried `most_bytes` one way."""

    def __init__(self, address, bytes_a_second=float("inf"), round_trip=0.0, most_bytes=1 << 60):
        self._most_bytes = most_bytes
        host, port = address.rsplit(":", 1)
        self._target, self._rate, self._delay = (host, int(port)), bytes_a_second, round_trip / 2
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"{host}:{self._listener.getsockname()[1]}"
        self._start(self._accept)

    @staticmethod
    def _start(function, *arguments):
        def until_closed():
            with contextlib.suppress(OSError):
                function(*arguments)

        threading.Thread(target=until_closed, daemon=True).start()

    def _accept(self):
        while True:
            near, far = self._listener.accept()[0], socket.create_connection(self._target)
            for source, sink in ((near, far), (far, near)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line = queue.Queue()
                self._start(self._take, source, line)
                self._start(self._give, line, sink)

    def _take(self, source, line):
        free_at, left = 0, self._most_bytes
        try:
            while data := source.recv(min(16384, left)):
                left -= len(data)
                free_at = max(free_at, time.monotonic()) + len(data) / self._rate
                line.put((free_at + self._delay, data))
        finally:
            line.put(None)

    @staticmethod
    def _give(line, sink):
        for due, data in iter(line.get, None):
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
