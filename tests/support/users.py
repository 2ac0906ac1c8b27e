"""Other users of this machine. To act as one takes root, or sudo."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from support.tools import BIN, run

ALICE, MALLORY = 61001, 61002
AS_ROOT = [] if os.geteuid() == 0 else ["sudo", "--non-interactive", "--preserve-env"]


def as_user(uid):
    """A prefix for a command. All these users are in one group."""
    return [*AS_ROOT, "setpriv", f"--reuid={uid}", "--regid=61000", "--clear-groups"]


@contextlib.contextmanager
def public_folder():
    """A folder like /tmp, with Kiln's programs in bin. The build's own folder may be closed."""
    folder = Path(tempfile.mkdtemp(prefix="kiln-public-"))
    try:
        folder.chmod(0o1777)
        shutil.copytree(BIN, folder / "bin")
        run("chmod", "-R", "a+rX", folder / "bin")
        yield folder
    finally:
        run(*AS_ROOT, "rm", "-rf", folder)
