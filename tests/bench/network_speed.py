"""Large messages: over a long link, and past the daemon's limit."""

import re
import statistics
import tempfile
import time
import zlib
from pathlib import Path

import grpc

from bench.timing import table, verdict
from farm.local_farm import Farm
from support.daemon import Daemon
from support.modules import SMALL
from support.slow_link import SlowLink


def distant():
    """An upload of 8 MB over a round trip of 40 ms, through HAProxy and straight to a daemon."""
    with tempfile.TemporaryDirectory() as folder, Farm(Path(folder, "farm"), daemons=1) as farm:
        module = Path(folder, "m.ll")
        module.write_bytes(SMALL.read_bytes().ljust(8_000_000))

        def seconds(port):
            with SlowLink(f"127.0.0.1:{port}", round_trip=0.04) as link:
                start = time.perf_counter()
                farm.client(KILN_SERVER=link.address).compile(module, "--no-cache")
                return time.perf_counter() - start

        runs = [(seconds(farm.port), seconds(farm.daemons[0].port)) for _ in range(5)]
    proxied, direct = map(statistics.median, zip(*runs))
    table(["through", "time"], [["HAProxy", f"{proxied:.2f} s"], ["nothing", f"{direct:.2f} s"]])
    print(f"\nHAProxy takes {proxied / direct:.2f}x; {verdict(proxied / direct, at_most=1.5)}.")


def oversized():
    """A message that would unpack to 1 GiB, sent to a daemon with --memory 256MiB."""
    message = bytes(1 << 30)
    start = time.perf_counter()
    zlib.compress(message)
    packing = time.perf_counter() - start
    with Daemon("--memory=256MiB") as daemon:
        with grpc.insecure_channel(daemon.address, compression=grpc.Compression.Gzip) as channel:
            error = channel.unary_unary("/kiln.v1.Compiler/Compile").future(message).exception()
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        daemon.kiln("stop")
        refusing = float(re.search(r"total_ms=([\d.]+)", daemon.log())[1]) / 1e3
    print(
        f"{error.code().name} after {refusing:.2f} s in the daemon; packing took {packing:.1f} s."
    )
    print(f"The daemon's peak was {peak:.0f} MiB; {verdict(peak, at_most=256)}.")
