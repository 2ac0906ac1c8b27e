"""A table of records, reached by run-time indices in every way that a front end spells them."""

from transforms.generators.function import BYTES

GLOBAL, LOCAL = "ptr addrspace(1)", "ptr addrspace(5)"


def generate(f):
    f.pointer = GLOBAL
    f.attributes = f.pick("", '"amdgpu-flat-work-group-size"="1,256"')
    f.uniform = f.chance(0.5)
    leaf = f.pick("i32", "i32", "float", "float", *BYTES)
    rows, columns, width = f.pick(1, 2, 3, 4, 4, 6, 9), f.pick(1, 2, 3, 4), BYTES[leaf]
    stride = columns * width
    size = rows * stride
    record = _record(f, leaf, columns)
    table = f.value(f"alloca [{rows} x {record}], align 16, addrspace(5)")
    f.emit(
        "call void @llvm."
        + f.pick(
            f"memset({LOCAL} align 16 {table}, i8 {f.random.randrange(128)}",
            f"memcpy({LOCAL} align 16 {table}, {GLOBAL} align 16 %in",
            f"memcpy({LOCAL} align 16 {table}, ptr addrspace(4) {f.constant(size)}",
        )
        + f", i64 {size}, i1 false)"
    )

    def index(limit):
        if f.chance(0.1):  # The table indexes itself.
            byte = f.value(f"zext i8 {f.value(f'load i8, {LOCAL} {table}')} to i32")
            return f.value(f"urem i32 {byte}, {limit}")
        return f.below(limit) if f.chance(0.8) else str(f.random.randrange(limit))

    def step(element, pointer, amount):
        flags = f.pick("inbounds", "inbounds", "inbounds", "")
        return f.value(f"getelementptr {flags} {element}, {LOCAL} {pointer}, i32 {amount}")

    def row():
        i, spelling = index(rows), f.pick("typed", "typed", "bytes", "backwards")
        if spelling == "typed":
            return step(record, table, i)
        if spelling == "bytes":
            return step("i8", table, f.value(f"mul nuw nsw i32 {i}, {stride}"))
        return step(record, step("i8", table, size), f.value(f"xor i32 {i}, -1"))

    def place():
        """A typed address, and how many bytes lie there."""
        count = f.pick(1, 1, columns, f.random.randint(1, columns))
        pointer = step(leaf, row(), index(columns - count + 1))
        if f.chance(0.1):
            return f"{LOCAL} {step('i8', pointer, index(width))}", 1
        if f.chance(0.2):
            return f"ptr {f.value(f'addrspacecast {LOCAL} {pointer} to ptr')}", count * width
        return f"{LOCAL} {pointer}", count * width

    for slot in range(f.pick(1, 2, 3, 5)):
        (inside, length), outside = place(), f"{GLOBAL} {f.at('%out', 64 * slot)}"
        source, to = f.pick((inside, outside), (outside, inside))
        operation = f.pick("value", "value", "value", "memcpy", "memmove", "memset")
        if operation == "value":
            piece = f.pick(
                leaf if length >= width else "i8",
                f.pick(*[t for t in BYTES if length % BYTES[t] == 0]),
            )
            count = length // BYTES[piece]
            kind = piece if count == 1 else f"<{count} x {piece}>"
            tail = f"align {min(width, length)}"
            volatile = "volatile" if f.chance(0.03) else ""
            value = f.value(f"load {volatile} {kind}, {source}, {tail}")
            f.emit(f"store {kind} {value}, {to}, {tail}")
            continue
        if operation == "memmove":
            (source, other_length), to = place(), inside
            length = min(length, other_length)
        elif operation == "memset":
            source, to = f"i8 {f.pick('0', '5', f.value('trunc i64 %n to i8'))}", inside
        f.emit(f"call void @llvm.{operation}({to}, {source}, i64 {length}, i1 false)")

    f.emit(
        f"call void @llvm.memcpy({GLOBAL} {f.at('%out', 1024)}, {LOCAL} align 16 {table}, "
        f"i64 {size}, i1 false)"
    )


def _record(f, leaf, columns):
    shapes = [
        "{ " + ", ".join([leaf] * columns) + " }",
        f"{{ [{columns} x {leaf}] }}",
        f"[{columns} x {{ {leaf} }}]",
    ]
    if columns > 1:
        shapes.append(f"{{ [{columns - 1} x {leaf}], {leaf} }}")
    if columns in (2, 4):
        shapes.append(f"{{ <{columns} x {leaf}> }}")
    if columns == 2 and leaf != "i8":
        shapes.append(f"{{ {leaf}, i8 }}")  # The same size, with padding.
    return f.pick(*shapes)
