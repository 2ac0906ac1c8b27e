"""Masked loads, arithmetic and a store, with the false lanes on one side in an unmapped page."""

from transforms.generators.function import BYTES, PAGE


def generate(f):
    lane, lanes = f.pick("i8", "i16", "i32", "i32", "i64"), f.pick(2, 3, 4, 8, 8, 16, 32)
    kind, width = f"<{lanes} x {lane}>", BYTES[lane]
    first = f.pick(0, f.random.randrange(lanes))
    run = set(range(first, f.random.randint(first + 1, lanes)))
    if f.chance(0.15):
        run ^= {f.random.randrange(lanes)} - {first}

    def mask(true_lanes):
        return f"<{lanes} x i1> <{', '.join(f'i1 {int(i in true_lanes)}' for i in range(lanes))}>"

    def address(page, true_lanes):
        offset = f.pick(-min(true_lanes) * width, PAGE - (max(true_lanes) + 1) * width, 1024)
        align = max(a for a in (width, f.pick(1, 16, 32)) if offset % a == 0)
        return f"ptr align {align} {f.at(page, offset)}"

    def numbers():
        return f"<{', '.join(f'{lane} {f.random.randint(1, 99)}' for _ in range(lanes))}>"

    def whole():
        return f.value(f"load {kind}, ptr {f.at('%in', f.pick(512, 2048))}, align {width}")

    defined = f.chance(0.4)  # Whether the false lanes have values, and so may be stored.

    def load():
        rest = f.pick(numbers, whole)() if defined else f.pick("poison", "undef")
        return f.value(
            f"call {kind} @llvm.masked.load({address('%in', run)}, {mask(run)}, " f"{kind} {rest})"
        )

    values = [load()]
    for _ in range(f.pick(0, 1, 2, 4)):
        a, b = values[-1], f.pick(load, numbers, whole, lambda: f.pick(*values))()
        operation = f.pick("add", "xor", "mul", "smax", "select")
        if operation == "smax":
            values.append(f.value(f"call {kind} @llvm.smax({kind} {a}, {kind} {b})"))
        elif operation == "select":
            less = f.value(f"icmp ult {kind} {a}, {b}")
            values.append(f.value(f"select <{lanes} x i1> {less}, {kind} {a}, {kind} {numbers()}"))
        else:
            values.append(f.value(f"{operation} {kind} {a}, {b}"))

    stored = f.pick(run, run, run, {min(run)}, set(range(lanes)) if defined else run)
    f.emit(
        f"call void @llvm.masked.store({kind} {values[-1]}, {address('%out', stored)}, "
        f"{mask(stored)})"
    )
    if f.chance(0.3):
        wanted = f.random.randrange(lanes) if defined else max(run)
        element = f.value(f"extractelement {kind} {f.pick(*values)}, i32 {wanted}")
        f.result = element if lane == "i64" else f.value(f"zext {lane} {element} to i64")
