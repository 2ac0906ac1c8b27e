#!/usr/bin/python3 -IS
"""A launcher that runs each compile both alone and through $SIDE_BY_SIDE_LAUNCHER, and adds their
times, and whether they gave the same, to the file $SIDE_BY_SIDE_LOG."""

import json
import os
import subprocess
import sys
import time

command = sys.argv[1:]
sources = [word for word in command if word.endswith((".c", ".cc", ".cpp", ".cl", ".hip"))]
if "-c" not in command or not sources:
    os.execvp(command[0], command)
named = "-o" in command and command[command.index("-o") + 1]
output = named or os.path.splitext(os.path.basename(sources[0]))[0] + ".o"

with open(os.environ["SIDE_BY_SIDE_LOG"], "a") as log:
    contenders = [("clang", []), ("kiln", [os.environ["SIDE_BY_SIDE_LAUNCHER"]])]
    seconds, outcomes = {}, []
    # They take turns to go first, which warms the other's files.
    for name, launcher in contenders[:: 1 if sum(output.encode()) % 2 else -1]:
        start = time.perf_counter()
        result = subprocess.run([*launcher, *command], stderr=subprocess.PIPE)
        seconds[name] = time.perf_counter() - start
        made = os.path.isfile(output) and open(output, "rb").read()
        outcomes.append((result.returncode, result.stderr, made))
    entry = {"folder": os.getcwd(), "words": command, "same": outcomes[0] == outcomes[1]}
    print(json.dumps({**entry, **seconds}), file=log)
sys.stderr.buffer.write(result.stderr)
sys.exit(result.returncode)
