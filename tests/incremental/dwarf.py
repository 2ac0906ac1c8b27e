"""Reads what llvm-dwarfdump prints, without the offsets and addresses that a compile may move."""

import re
from collections import Counter

from support.tools import run

PLACES = re.compile(
    r"DW_AT_(location|low_pc|high_pc|ranges|frame_base|call_all_calls|object_pointer|\w+_base"
    r"|stmt_list|inline)$"
)
ENTRY = re.compile(r"0x\w+:( +)(DW_TAG_\w+)|\s+(DW_AT_\w+)\t\((.*)")


def entries(path):
    """Each entry as its tag, its attributes and the entry that it is in."""
    found, open_entries = [], {}
    for line in run("llvm-dwarfdump-22", "--debug-info", path).stdout.splitlines():
        match = ENTRY.match(line)
        if match and match[2]:
            found.append((match[2], {}, open_entries.get(len(match[1]) - 2)))
            open_entries[len(match[1])] = found[-1]
        elif match and match[4] != "DW_CC_nocall)":  # That follows what the passes did.
            found[-1][1][match[3]] = re.sub(r'^0x\w{8}(?= "|\)$)', "", match[4])
    return found


def declarations(path):
    """How often each thing is declared: by its scopes, its tag and all but where it is."""

    def scopes(entry):
        if entry is None:
            return ()
        name = entry[1].get("DW_AT_name") or entry[1].get("DW_AT_specification")
        return (*scopes(entry[2]), name) if name else scopes(entry[2])

    def is_declared(tag, attributes, parent):
        is_of_code = tag.startswith("DW_TAG_call_site") or tag == "DW_TAG_lexical_block"
        # A string literal is not described. Any other array is in the name of its user's type.
        is_of_literal = tag in (
            "DW_TAG_array_type",
            "DW_TAG_subrange_type",
            "DW_TAG_const_type",
        ) or (
            tag == "DW_TAG_variable" and not {"DW_AT_name", "DW_AT_specification"} & set(attributes)
        )
        return not (is_of_code or is_of_literal) and "DW_AT_abstract_origin" not in attributes

    def is_place(tag, name, parent):
        is_local = tag in ("DW_TAG_variable", "DW_TAG_formal_parameter") and (
            parent[0] not in ("DW_TAG_class_type", "DW_TAG_structure_type")
        )
        return PLACES.match(name) or (is_local and name == "DW_AT_const_value")

    return Counter(
        (
            scopes(parent),
            tag,
            *sorted(kept for kept in attributes.items() if not is_place(tag, kept[0], parent)),
        )
        for tag, attributes, parent in entries(path)
        if is_declared(tag, attributes, parent)
    )


def positions(path):
    """The file, line and column of each row that starts a statement."""
    text = run("llvm-dwarfdump-22", "--debug-line", path).stdout
    files = re.findall(r'name: "(.*)"', text)
    rows = re.findall(r"^0x\w{16} +(\d+) +(\d+) +(\d+) .*is_stmt", text, re.M)
    return {(files[int(file)], line, column) for line, column, file in rows}


def lines(path):
    return {position[:2] for position in positions(path)}
