"""A seeded module of random functions, and the kinds of edit that a cache could miss.

Its text numbers constants, types, attribute groups and metadata in order of appearance, as a front
end does, so most edits renumber them. On RISC-V its main prints a hash of all that it computes.
"""

import random
from dataclasses import dataclass, field

from support.modules import AMDGPU, RISCV

ATTRIBUTES = ["", "", "noinline", "alwaysinline", "inlinehint", "cold", "optsize", "nounwind"]
LINKAGES = ["internal", "internal", "private", "dso_local", "linkonce_odr", "hidden"]
OPERATORS = ["add", "sub", "mul", "xor", "or"]


@dataclass
class Function:
    name: str
    # It calls only those of a lower level, but for itself, so every run ends.
    level: int
    linkage: str
    attribute: str = ""
    bits: int = 32
    steps: list = field(default_factory=list)


@dataclass
class Table:
    values: list
    kind: str
    bits: int = 32


class RandomModule:
    def __init__(self, seed, gpu):
        self.random, self.gpu = random.Random(seed), gpu
        self.functions, self.tables, self.made = [], [], 0
        for _ in range(4):
            self.add_table()
        for _ in range(14):
            self.add_function()

    def edit(self):
        """Applies a random edit, and returns its name."""
        edit = self.random.choice(
            [
                self.add_function,
                self.add_table,
                self.change_attribute,
                self.change_body,
                self.change_callee,
                self.change_constant,
                self.change_linkage,
                self.change_table_kind,
                self.change_type,
                self.delete_function,
                self.reorder,
            ]
        )
        edit()
        return edit.__name__

    def add_function(self):
        self.made += 1
        function = Function(f"f{self.made}", self.random.randrange(5), self._linkage())
        function.steps = [self._step(function) for _ in range(self.random.choice([2, 4, 8, 40]))]
        self.functions.insert(self.random.randint(0, len(self.functions)), function)

    def add_table(self):
        table = Table([self.random.randrange(100) for _ in range(4)], self._table_kind())
        self.tables.insert(self.random.randint(0, len(self.tables)), table)

    def change_attribute(self):
        self._any().attribute = self.random.choice(ATTRIBUTES)

    def change_body(self):
        function = self._any()
        function.steps[self.random.randrange(len(function.steps))] = self._step(function)

    def change_callee(self):
        function = self._any()
        function.steps.append(self._step(function, "call"))

    def change_constant(self):
        self.random.choice(self.tables).values[self.random.randrange(4)] += 1

    def change_linkage(self):
        self._any().linkage = self._linkage()

    def change_table_kind(self):
        self.random.choice(self.tables).kind = self._table_kind()

    def change_type(self):
        changed = self.random.choice([*self.functions, *self.tables])
        changed.bits = self.random.choice([bits for bits in (16, 32, 64) if bits != changed.bits])

    def delete_function(self):
        if len(self.functions) > 6:
            self.functions.remove(self._any())

    def reorder(self):
        self.random.shuffle(self.functions)

    def _any(self):
        return self.random.choice(self.functions)

    def _linkage(self):
        return self.random.choice(LINKAGES + ([] if self.gpu else ["weak"]))

    def _table_kind(self):
        kinds = ["private unnamed_addr", "internal", "dso_local"]
        return self.random.choice(kinds), self.random.choice(["constant", "global"])

    def _step(self, function, kind=None):
        kinds = ["operate"] * 4 + ["call", "call_with_constant", "load", "fixed_load", "store"]
        kind = kind or self.random.choice(kinds + ([] if self.gpu else ["indirect", "recurse"]))
        callees = [other for other in self.functions if other.level < function.level]
        calls = sum(isinstance(target, Function) for _, target, _ in function.steps)
        target = None
        if "call" in kind or kind == "indirect":
            target = self.random.choice(callees) if callees and calls < 4 else None
        elif kind != "operate":
            target = self.random.choice(self.tables)
        return kind if target else "operate", target, self.random.randrange(1, 1000)

    def text(self):
        self._attributes, self._ranges = [], []
        space = " addrspace(1)" if self.gpu else ""
        lines = ['source_filename = "random"', AMDGPU if self.gpu else RISCV]
        for number, table in enumerate(self.tables):
            values = ", ".join(f"i{table.bits} {value}" for value in table.values)
            lines.append(
                f"%row.{number} = type {{ [4 x i{table.bits}] }}\n@table.{number} = {table.kind[0]}"
                f"{space} {table.kind[1]} %row.{number} {{ [4 x i{table.bits}] [{values}] }}"
            )
        lines += [self._function(function, space) for function in self.functions]
        lines += self._kernels() if self.gpu else self._main()
        lines += [f"attributes #{i} = {{ {text} }}" for i, text in enumerate(self._attributes)]
        lines += [f"!{i} = !{{i{bits} 0, i{bits} 10000}}" for i, bits in enumerate(self._ranges)]
        return "\n".join(lines) + "\n"

    @staticmethod
    def _number(known, item):
        if item not in known:
            known.append(item)
        return known.index(item)

    def _group(self, attribute):
        cpu = '"target-cpu"="gfx90a"' if self.gpu else '"target-features"="+m,+a,+f,+d,+c"'
        return f"#{self._number(self._attributes, f'{attribute} {cpu}')}"

    @staticmethod
    def _cast(name, value, old, new):
        operation = "bitcast" if old == new else "zext" if old < new else "trunc"
        return f"{name} = {operation} i{old} {value} to i{new}"

    def _call(self, name, callee, argument, bits, pointer=None):
        return [
            self._cast(f"{name}.in", argument, bits, callee.bits),
            f"{name}.out = call i{callee.bits} {pointer or '@' + callee.name}"
            f"(i{callee.bits} {name}.in, i32 1)",
            self._cast(name, f"{name}.out", callee.bits, bits),
        ]

    def _function(self, function, space):
        bits, lines = function.bits, []
        for i, (kind, target, number) in enumerate(function.steps):
            value, new = f"%v{i}", f"%x{i}"
            if isinstance(target, Function) and not any(target is f for f in self.functions):
                kind = "operate"
            if kind == "operate":
                lines.append(f"{new} = {OPERATORS[number % 5]} i{bits} {value}, {number}")
            elif kind == "indirect":
                lines += [f"%p{i} = alloca ptr", f"store ptr @{target.name}, ptr %p{i}"]
                lines.append(f"%f{i} = load {'volatile' if number % 2 else ''} ptr, ptr %p{i}")
                lines += self._call(new, target, value, bits, f"%f{i}")
            elif "call" in kind:
                lines += self._call(new, target, value if kind == "call" else 7, bits)
            elif kind == "recurse":
                lines.append(
                    f"%more{i} = icmp eq i32 %depth, {1 if i < 2 else 9}\n"
                    f"br i1 %more{i}, label %in{i}, label %skip{i}\n"
                    f"skip{i}: br label %out{i}\n"
                    f"in{i}: %r{i} = call i{bits} @{function.name}(i{bits} {value}, i32 0)\n"
                    f"br label %out{i}\n"
                    f"out{i}: {new} = phi i{bits} [1, %skip{i}], [%r{i}, %in{i}]"
                )
            else:
                lines += self._access(i, kind, target, number, bits, space)
            lines.append(f"%t{i} = mul i{bits} {value}, 31\n%v{i + 1} = add i{bits} %t{i}, {new}")
        return (
            f"define {function.linkage} i{bits} @{function.name}(i{bits} %v0, i32 %depth) "
            f"{self._group(function.attribute)} {{\n"
            + "\n".join(lines)
            + f"\nret i{bits} %v{len(function.steps)}\n}}"
        )

    def _access(self, i, kind, table, number, bits, space):
        which = next(n for n, other in enumerate(self.tables) if other is table)
        cell = f"i{table.bits}"
        lines = [
            f"%i{i} = and i{bits} {number if kind == 'fixed_load' else f'%v{i}'}, 3",
            f"%a{i} = getelementptr %row.{which}, ptr{space} @table.{which}, i32 0, i32 0, "
            f"i{bits} %i{i}",
            f"%l{i} = load {cell}, ptr{space} %a{i}, "
            f"!range !{self._number(self._ranges, table.bits)}",
            self._cast(f"%x{i}", f"%l{i}", table.bits, bits),
        ]
        if kind == "store" and table.kind[1] == "global":
            lines.append(f"store {cell} {number}, ptr{space} %a{i}")
        return lines

    def _entries(self):
        return sorted((f for f in self.functions if f.level >= 2), key=lambda f: f.name)

    def _main(self):
        lines = []
        for i, function in enumerate(self._entries()):
            lines += self._call(f"%r{i}", function, "%count", 32)
            lines.append(f"call i32 (ptr, ...) @printf(ptr @.str, i32 %r{i})")
        return [
            '@.str = private unnamed_addr constant [4 x i8] c"%x\\0A\\00"',
            "declare i32 @printf(ptr, ...)",
            f"define i32 @main(i32 %count) {self._group('')} {{",
            *lines,
            "ret i32 0\n}",
        ]

    def _kernels(self):
        return [
            f"define amdgpu_kernel void @run_{function.name}(ptr addrspace(1) %out, i32 %x) "
            f"{self._group('')} {{\n"
            + "\n".join(self._call("%r", function, "%x", 32))
            + "\nstore i32 %r, ptr addrspace(1) %out\nret void\n}"
            for function in self._entries()
        ]
