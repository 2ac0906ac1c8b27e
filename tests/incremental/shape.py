"""All of an object that a linker acts on, and that does not depend on what was inlined."""

import json
import re

from support.tools import run

# The sections that the back end chooses, whose contents are its own affair.
USUAL = re.compile(
    r"\.(text|s?(ro)?data|s?bss|tdata|tbss|rela|debug_|eh_frame|gcc_except|group|llvm_addrsig)|$"
    r"|\.(sym|str)tab"
)
# A back end may add a call to these, or not.
RUNTIME = re.compile(r"mem(cpy|move|set|cmp)$|bcmp$|__\w+[sdt][fi]\d?$")


def shape(path):
    output = run("llvm-readobj-22", "--elf-output-style=JSON", "-h", "-S", "-s", path).stdout
    [file] = json.loads(output)
    header = file["ElfHeader"]
    symbols = [entry["Symbol"] for entry in file["Symbols"]]
    sections = {}
    for section in (entry["Section"] for entry in file["Sections"]):
        if not USUAL.match(name := section["Name"]["Name"]):
            inside = [
                symbol for symbol in symbols if symbol["Section"]["Value"] == section["Index"]
            ]
            order = [
                symbol["Name"]["Name"]
                for symbol in sorted(inside, key=lambda symbol: symbol["Value"])
                if symbol["Type"]["Name"] in ("Function", "Object")
                and not symbol["Name"]["Name"].startswith(".L")
            ]
            kind = section["Type"]["Name"], section["Flags"]["Value"], section["AddressAlignment"]
            sections.setdefault(name, []).append((*kind, order))
    grouped = {
        entry["Section"]["Index"]
        for entry in file["Sections"]
        if any(flag["Name"] == "SHF_GROUP" for flag in entry["Section"]["Flags"]["Flags"])
    }

    def described(defined):
        return {
            (symbol["Name"]["Name"], symbol["Binding"]["Name"], symbol["Other"]["Value"])
            + ((symbol["Type"]["Name"],) if defined else ())
            for symbol in symbols
            if symbol["Binding"]["Name"] != "Local"
            and symbol["Section"]["Value"] not in grouped
            and (symbol["Section"]["Value"] != 0) == defined
            and (defined or not RUNTIME.match(symbol["Name"]["Name"]))
        }

    return {
        "header": (
            header["Ident"]["OS/ABI"],
            header["Ident"]["ABIVersion"],
            header["Flags"]["Value"],
        ),
        "sections": {name: sorted(parts) for name, parts in sections.items()},
        "defined": described(True),
        "undefined": described(False),
    }


def differences(ours, theirs):
    """For real code, where inlining decides which library functions are still called."""
    ours, theirs = shape(ours), shape(theirs)
    extra = ours.pop("undefined") - theirs.pop("undefined")
    found = [name for name, *_ in extra if not name.startswith("_Z")]
    return found + [(ours[part], theirs[part]) for part in ours if ours[part] != theirs[part]]
