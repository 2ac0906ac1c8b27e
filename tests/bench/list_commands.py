#!/usr/bin/python3 -IS
"""A launcher that adds each compile to the file $COMMANDS_LOG, and leaves its object empty."""

import json
import os
import sys

command = sys.argv[1:]
if "-c" not in command or "/dev/null" in command:
    os.execvp(command[0], command)
with open(os.environ["COMMANDS_LOG"], "a") as log:
    print(json.dumps({"folder": os.getcwd(), "words": command}), file=log)
if "-o" in command:
    open(command[command.index("-o") + 1], "w").close()
