"""Real compile commands, with a copy of their source that can be edited."""

import random
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from support.projects import corpus_words
from support.tools import run

LANGUAGES = {".c": "C", ".cl": "OpenCL", ".cc": "C++", ".cpp": "C++", ".hip": "HIP"}


@dataclass
class Compile:
    folder: Path
    # The compiler and its flags, with none that names an output.
    flags: list
    source: Path
    seconds: float = 0

    def copied_to(self, scratch):
        """The same compile, of a copy of the source."""
        scratch.mkdir(parents=True)
        compiler, *flags = self.flags
        flags = [compiler, "-iquote", self.source.parent, *flags]
        return Compile(self.folder, flags, Path(shutil.copy(self.source, scratch)))

    @property
    def words(self):
        return [*self.flags, self.source]


def of_corpus(module):
    *flags, source = corpus_words(module.name)
    return Compile(Path("/"), ["clang-22", *flags], Path(source))


def of_command(folder, words, seconds):
    """None unless it compiles one source, which is still there."""
    sources = [word for word in words if Path(word).suffix in LANGUAGES and word[0] != "-"]
    if "-c" not in words or len(sources) != 1 or not Path(folder, sources[0]).is_file():
        return None
    flags = [
        word
        for before, word in zip(["", *words], words)
        if not re.fullmatch(r"-c|-o|-M.*|-Wp,-M.*", word)
        and before not in ("-o", "-MF", "-MT")
        and word not in sources
    ]
    return Compile(Path(folder), flags, Path(folder, sources[0]), seconds)


def function_starts(compile_):
    """The lines of the source that end with the opening brace of a function that is compiled."""
    flags = ["-gline-tables-only", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S", "-o-"]
    if compile_.source.suffix == ".hip":
        flags.append("--offload-host-only")
    ir = run(*compile_.words, *flags, cwd=compile_.folder).stdout
    files = re.findall(rf'(!\d+) = !DIFile\(filename: "[^"]*{re.escape(compile_.source.name)}"', ir)
    found = re.findall(r"distinct !DISubprogram\(.*?file: (!\d+).*?scopeLine: (\d+)", ir)
    lines = compile_.source.read_bytes().split(b"\n")
    numbers = {int(number) for file, number in found if file in files}
    return sorted(n for n in numbers if 0 < n <= len(lines) and lines[n - 1].rstrip()[-1:] == b"{")


def function_edits(compile_, count, seed=1):
    """Yields texts of the source. Each adds a line to another function, and keeps those before."""
    starts, generator = function_starts(compile_), random.Random(seed)
    lines = compile_.source.read_bytes().split(b"\n")
    for number in range(count if starts else 0):
        # No pass can remove it. Lines keep their numbers in this list.
        line = b"\n  volatile int edit_%d __attribute__((unused)) = %d;" % (number, number)
        edited = list(lines)
        edited[generator.choice(starts) - 1] += line
        text = b"\n".join(edited)
        # A constexpr function can have no such line.
        if compile_.source.suffix == ".c" or is_valid(compile_, text):
            lines = edited
            yield text


def is_valid(compile_, text):
    trial = compile_.source.with_stem("trial")
    trial.write_bytes(text)
    command = [*compile_.flags, "-fsyntax-only", trial]
    return run(*command, cwd=compile_.folder, status=None).returncode == 0
