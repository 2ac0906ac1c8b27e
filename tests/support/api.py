"""A Python client, generated from the proto files."""

import hashlib
import importlib
import shutil
import sys
from types import SimpleNamespace

from support.tools import ROOT, run


def generate(folder):
    """Every message and stub, by name."""
    run(
        "protoc",
        f"-I{ROOT}/proto",
        f"--python_out={folder}",
        f"--grpc_out={folder}",
        f"--plugin=protoc-gen-grpc={shutil.which('grpc_python_plugin')}",
        *(ROOT / "proto/kiln/v1").glob("*.proto"),
    )
    sys.path.insert(0, str(folder))
    names = {}
    for module in ("request_pb2", "response_pb2", "service_pb2", "service_pb2_grpc"):
        names.update(vars(importlib.import_module(f"kiln.v1.{module}")))
    return SimpleNamespace(**names)


def digest(data):
    return {"algorithm": "SHA256", "hash": hashlib.sha256(data).digest(), "size_bytes": len(data)}
