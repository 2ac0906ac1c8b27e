"""Each function fills a folder with real inputs for the fuzzer of its name."""

import shutil
import struct

from support.tools import CASES, ROOT, RV64GCV, run


def cache_entries(folder):
    for entry in (CASES / "formats").glob("cache-*/entries/*/*"):
        shutil.copy(entry, folder)


def worker_frames(folder):
    def frame(message, text):
        protoc = ["protoc", f"-I{ROOT}", f"-I{ROOT}/proto", f"--encode=kiln.{message}"]
        files = ["server/job/worker.proto", "kiln/v1/request.proto"]
        body = run(*protoc, *files, input=text.encode(), text=False).stdout
        return struct.pack("=I", len(body)) + body

    (folder / "events").write_bytes(
        frame("worker.JobEvent", "phase: 2")
        + frame(
            "worker.JobEvent",
            'response { outcome: COMPILED outputs { data: "ELF" } diagnostics { message: "m" }'
            ' statistics { functions { name: "f" code_bytes: 4 } } } independent_of_names: true',
        )
    )
    (folder / "request").write_bytes(
        frame(
            "v1.CompileRequest",
            'inputs { name: "a.ll" data: ";" } inputs { name: "b.bc" role: LIBRARY data: "BC" }'
            ' target { cpu: "gfx90a" features: "+xnack" } pipeline { level: O3 }'
            ' codegen { llvm_options: "-inline-threshold=1" loop_alignment: 8 }',
        )
    )


def thin_lto_jobs(folder):
    work = folder.parent / "link"
    work.mkdir()
    (work / "a.c").write_text("extern int x; int f(int); int _start(void) { return f(x); }\n")
    (work / "b.c").write_text(
        'int x = 2; int g(int y) { return x * y; } int f(int) __attribute__((alias("g")));\n'
    )
    # Keeps what LLD hands it, and fails the link.
    distributor = work / "distributor"
    distributor.write_text('#!/bin/sh\ncp "$1" ./*.thinlto.bc "$SEEDS"\nexit 1\n')
    distributor.chmod(0o755)
    clang = ["clang-22", *RV64GCV, "-O2", "-flto=thin"]
    run(*clang, "-c", "a.c", "b.c", cwd=work)
    link = ["-fuse-ld=lld", "-nostdlib", f"-fthinlto-distributor={distributor}", "a.o", "b.o"]
    run("env", f"SEEDS={folder}", *clang, *link, cwd=work, status=1)
    assert {path.suffix for path in folder.iterdir()} == {".json", ".bc"}
