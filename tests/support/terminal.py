"""Runs kiln as a person at a terminal does."""

import os
import pty
import subprocess

from support.tools import BIN, run


def on_a_terminal(kiln, *arguments):
    """What the command shows there."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [BIN / "kiln", *arguments], env={**kiln.env, "TERM": "xterm"}, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        return run("cat", stdin=ours, status=None, text=False).stdout.decode()
