"""Programs that Debian lacks, or has too old, from conda-forge."""

import shutil

from support.tools import BUILD, run


def from_conda_forge(package, program=None):
    """The folder of its programs. A folder that was filled by other means will do."""
    prefix = BUILD / "conda" / package
    if not (prefix / "bin" / (program or package)).exists():
        assert shutil.which("micromamba"), f"install micromamba, or put {package} into {prefix}/bin"
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package, timeout=1800)
    return prefix / "bin"
