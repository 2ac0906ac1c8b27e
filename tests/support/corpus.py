"""Real modules, which tests/make-corpus builds from Debian's packages."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

from support.tools import BUILD, ROOT, RV64GCV, amdgpu, run


@dataclass
class Module:
    path: Path
    cpu: str

    @property
    def name(self):
        return self.path.stem

    @property
    def is_gpu(self):
        return self.cpu.startswith("gfx")

    @property
    def clang_flags(self):
        """The settings with which clang must give the object of `kiln compile --stock`."""
        return amdgpu(self.cpu) + ["-mcode-object-version=5"] if self.is_gpu else RV64GCV

    @property
    def source_arguments(self):
        """For clang, to compile the module's source."""
        return f"@{self.path.parents[1]}/cmd/{self.name}.args"


def ensure_corpus():
    """The corpus's folder: $KILN_CORPUS, or build/corpus, which is built on first use."""
    if "KILN_CORPUS" in os.environ:
        return Path(os.environ["KILN_CORPUS"]).resolve()
    folder = BUILD / "corpus"
    if not (folder / "complete").exists():
        # It downloads packages, so it needs current lists. Only root can fetch them.
        run("apt-get", "-qq", "update", status=None)
        run(ROOT / "tests" / "make-corpus", folder)
        (folder / "complete").touch()
    return folder


def read_modules(folder):
    """By name."""
    with (folder / "manifest.tsv").open() as manifest:
        rows = csv.DictReader(manifest, delimiter="\t")
        modules = [Module(folder / row["file"], row["cpu"]) for row in rows]
    return {module.name: module for module in modules}
