"""Runs the passes through opt-22 and clang-22. For one file: /usr/lib/llvm-22/bin/lit -v FILE"""
# flake8: noqa: F821 (lit supplies `config` and `lit_config`)

import os
from pathlib import Path

import lit.formats

tests = Path(__file__).resolve().parents[1]
build = tests.parent / "build"
plugin = build / "lib" / "KilnPasses.so"

config.name = "Kiln"
config.test_format = lit.formats.ShTest()
config.suffixes = [".ll", ".test"]
config.test_source_root = str(tests / "lit")
config.test_exec_root = str(build / "lit")
config.environment["PATH"] = "/usr/lib/llvm-22/bin" + os.pathsep + os.environ["PATH"]
config.substitutions += [
    ("%opt", f"opt -load-pass-plugin={plugin} -verify-analysis-invalidation"),
    ("%plugin", str(plugin)),
    ("%cases", str(tests / "cases" / "transforms")),
    ("%remarks", "-pass-remarks=kiln -pass-remarks-missed=kiln -disable-output"),
]
