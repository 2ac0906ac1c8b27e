"""Timing for the benchmarks. Peers take turns, so that the machine's noise falls on all alike."""

import os
import statistics
import time

from support.tools import BUILD, run


def seconds(*commands, env=None):
    """The wall time of one command, or of several joined by pipes."""
    start = time.perf_counter()
    reader, children = None, []
    for index, command in enumerate(commands):
        actions = [] if reader is None else [(os.POSIX_SPAWN_DUP2, reader, 0)]
        ends = [reader]
        if index + 1 < len(commands):
            reader, writer = os.pipe()
            actions.append((os.POSIX_SPAWN_DUP2, writer, 1))
            ends.append(writer)
        words = [str(word) for word in command]
        children.append(os.posix_spawnp(words[0], words, env or os.environ, file_actions=actions))
        for end in filter(None, ends):
            os.close(end)
    for child, command in zip(children, commands):
        assert os.waitpid(child, 0)[1] == 0, f"failed: {command}"
    return time.perf_counter() - start


def library_calls(kiln, module, count, mode="fresh"):
    """The seconds of each call on an open connection."""
    printed = run(BUILD / "tests/library_calls", module, count + 1, mode, env=kiln.env).stdout
    return [float(line) for line in printed.split()[1:]]


def medians(contenders, rounds):
    """Each contender returns a list of times. Gives the median of each one's times, by name."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            times[name] += measure()
    return {name: statistics.median(values) for name, values in times.items()}


def verdict(value, at_least=None, at_most=None):
    """A table's cell that says whether a target was met."""
    if at_least is not None:
        return f"at least {at_least}: {'met' if value >= at_least else 'MISSED'}"
    return f"at most {at_most}: {'met' if value <= at_most else 'MISSED'}"


def table(header, rows):
    """Prints a Markdown table."""
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
