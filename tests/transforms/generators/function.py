"""The text of one generated function, `i64 k(ptr out, ptr in, i64 n)`.

`out` and `in` each point to one page between unmapped ones, and 0 <= n <= 300. A function must be
free of undefined behaviour, and let no undefined value reach its result or either page.
"""

import itertools

PAGE = 4096
BYTES = {"i8": 1, "i16": 2, "half": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}


class Function:
    def __init__(self, name, random):
        self.name = name
        self.random = random
        self.block = "entry"
        self.pointer = "ptr"
        self.attributes = ""
        self.uniform = False  # Whether n is the same across a wave.
        self.result = "0"
        self._globals = []
        self._lines = []
        self._numbers = itertools.count()

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem="%v"):
        return f"{stem}{next(self._numbers)}"

    def emit(self, instruction):
        self._lines.append(f"  {instruction}")

    def value(self, instruction):
        name = self.fresh()
        self.emit(f"{name} = {instruction}")
        return name

    def start(self, block):
        self._lines.append(f"{block}:")
        self.block = block

    def enter(self):
        """Falls through to a new block. Returns the old block and the new."""
        blocks = self.block, self.fresh("b")
        self.emit(f"br label %{blocks[1]}")
        self.start(blocks[1])
        return blocks

    def repeat_while(self, condition, header):
        after = self.fresh("b")
        self.emit(f"br i1 {condition}, label %{header}, label %{after}")
        self.start(after)

    def at(self, pointer, offset, kind=None):
        return self.value(f"getelementptr i8, {kind or self.pointer} {pointer}, i64 {offset}")

    def condition(self):
        """One bit of n."""
        bit = self.value(f"and i64 %n, {self.pick(1, 2, 4, 8, 16)}")
        return self.value(f"icmp ne i64 {bit}, 0")

    def below(self, limit):
        """An i32 under `limit` that depends on n."""
        low = self.value("trunc i64 %n to i32")
        mixed = self.value(f"lshr i32 {low}, {self.pick(0, 0, 1, 2)}")
        return self.value(f"urem i32 {mixed}, {limit}")

    def constant(self, size):
        """A constant global of random bytes, in address space 4."""
        name = self.fresh(f"@{self.name}.c")
        data = "".join(f"\\{byte:02x}" for byte in self.random.randbytes(size))
        self._globals.append(
            f'{name} = private addrspace(4) constant [{size} x i8] c"{data}", ' "align 16"
        )
        return name

    def text(self):
        arguments = f"{self.pointer} %out, {self.pointer} %in, i64 {'inreg' * self.uniform} %n"
        return "\n".join(
            [
                *self._globals,
                f"define i64 @{self.name}({arguments}) {self.attributes} {{",
                "entry:",
                *self._lines,
                f"  ret i64 {self.result}",
                "}",
                "",
            ]
        )
