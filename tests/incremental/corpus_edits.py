"""One-function edits of real modules, chosen by a seed."""

import random
import re

from support.tools import run

BODY = re.compile(r"^define [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
LITERAL = re.compile(r"= (?:add|sub|mul|and|or|xor|icmp) [a-z ]*i(?:32|64) %[\w.]+, (-?\d+)")


def change_a_literal(body, number):
    found = LITERAL.search(body)
    return found and body[: found.start(1)] + str(1000 + number) + body[found.end(1) :]


def add_a_store(body, number):
    """No pass can remove it, and it changes what the function's callers may assume."""
    space = re.search(r"^  (?!.* = alloca )", body, re.MULTILINE).start()
    store = f"  store volatile i32 {number}, ptr inttoptr (i64 4096 to ptr)\n"
    return body[:space] + store + body[space:]


def add_a_line(text, body):
    """Moves each later line down, in every file. Does nothing without debug information."""
    function = re.search(r"!dbg (!\d+)", body[0])
    start = function and re.search(rf"^{function[1]} = .*?\bline: (\d+)", text, re.MULTILINE)
    if not start:
        return text

    def moved(found):
        return found[1] + str(int(found[2]) + (int(found[2]) > int(start[1])))

    return re.sub(r"\b(line: |scopeLine: )(\d+)", moved, text)


def edits(module, folder, count, seed=1):
    """Yields bitcode files, each the module with another function edited. Every other edit changes
    an integer in the function, if it has one, and the rest add a store. Each adds a line."""
    text = run("llvm-dis-22", module.path, "-o", "-").stdout
    bodies = list(BODY.finditer(text))
    for number, body in enumerate(random.Random(seed).sample(bodies, count)):
        edited = (number % 2 and change_a_literal(body[1], number)) or add_a_store(body[1], number)
        path = folder / f"{module.name}-{number}.bc"
        run(
            "llvm-as-22",
            "-o",
            path,
            input=add_a_line(text[: body.start(1)] + edited + text[body.end(1) :], body),
        )
        yield path


def largest(modules, count=10):
    return sorted(modules.values(), key=lambda module: -module.path.stat().st_size)[:count]
