"""Runs AMDGPU IR on this machine. That checks a transform, but not AMDGPU code generation.

The host's back end treats every address space as its own, so only the target's names need to go.
A buffer resource is its base address, and its records are 256 bytes long.
"""

import re

from support.tools import run

_RECORD = "  %row = shl i32 %index, 8\n  %byte = add i32 %row, %offset\n"
_ADDRESS = "  %p = getelementptr i8, ptr addrspace(8) %base, i32 {}\n"
_LOAD = "  %x = load TYPE, ptr addrspace(8) %p, align 1\n  ret TYPE %x\n"
_STRUCT = "ptr addrspace(8) %base, i32 %index, i32 %offset, i32 %scalar, i32 %policy"

# The parameters and body of each function that the host lacks, by the start of its name.
MODELS = {
    "amdgcn.workitem.id.x": ("", "  %id = call i32 @workitem_id()\n  ret i32 %id\n"),
    "amdgcn.make.buffer.rsrc": (
        "ptr addrspace(1) %base, i16 %stride, i64 %size, i32 %flags",
        "  %r = addrspacecast ptr addrspace(1) %base to TYPE\n  ret TYPE %r\n",
    ),
    "amdgcn.raw.ptr.buffer.load": (
        "ptr addrspace(8) %base, i32 %offset, i32 %scalar, i32 %policy",
        _ADDRESS.format("%offset") + _LOAD,
    ),
    "amdgcn.struct.ptr.buffer.load": (_STRUCT, _RECORD + _ADDRESS.format("%byte") + _LOAD),
    "amdgcn.struct.ptr.buffer.store": (
        "TYPE %x, " + _STRUCT,
        _RECORD
        + _ADDRESS.format("%byte")
        + "  store TYPE %x, ptr addrspace(8) %p, align 1\n  ret void\n",
    ),
    "kiln.strided.set.index": (
        "TYPE %p, i32 %index",
        "  %first = call TYPE @llvm.ptrmask(TYPE %p, i64 -3841)\n  %row = shl i32 %index, 8\n"
        "  %r = getelementptr i8, TYPE %first, i32 %row\n  ret TYPE %r\n",
    ),
    "adjust": ("ptr addrspace(5) %p", "  store float 42.0, ptr addrspace(5) %p\n  ret void\n"),
}
_TYPE = r"void|<\d+ x \w+>|ptr addrspace\(\d\)|\w+"


def _define(declaration):
    result, name, first = declaration.groups()
    for start, (parameters, body) in MODELS.items():
        if name.startswith(start):
            text = f"define {result} @{name}({parameters}) {{\n{body}}}"
            return text.replace("TYPE", first if result == "void" else result)
    return declaration[0]


def build(module, driver, program):
    """Links `module`, without optimising it, to a driver in C."""
    text = run("opt-22", "-S", module).stdout  # Declares the intrinsics.
    text = re.sub(r'^target .*|amdgpu_kernel|"target-(cpu|features)"="[^"]*"', "", text, flags=re.M)
    text = text.replace("@llvm.amdgcn.", "@amdgcn.")
    text = re.sub(rf"^declare .*?({_TYPE}) @([\w.]+)\(({_TYPE})?.*", _define, text, flags=re.M)
    if "@workitem_id" in text:
        text += "declare i32 @workitem_id()\n"
    moved = program.with_suffix(".host.ll")
    moved.write_text(text)
    run("llc-22", "-O0", "-relocation-model=pic", "-filetype=obj", moved, "-o", f"{program}.o")
    run("clang-22", "-O2", driver, f"{program}.o", "-o", program)
    return program
