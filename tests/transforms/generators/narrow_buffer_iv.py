"""Loops over a fat pointer whose 64-bit counters start or end near the limits of 32 bits."""

FAT = "ptr addrspace(7)"


def generate(f):
    f.pointer = FAT
    extend = f.pick("zext", "sext")
    edges = (
        (0, 0, 2**31 - 9, 2**32 - 40) if extend == "zext" else (0, -9, -(2**31), 2**31 - 40)
    )
    start, step = f.pick(*edges), f.pick(1, 1, 1, 2, 64)
    bound = f.value(f"{extend} i32 {f.value(f'add i32 {f.below(40)}, {start}')} to i64")
    if f.chance(0.2):  # Past what the extension suggests.
        bound = f.value(f"add i64 {bound}, 30")
    predicate = "slt" if extend == "sext" else f.pick("ult", "slt")

    first = f.pick(start, f.value(f"add i64 {f.value('and i64 %n, 15')}, {start}"))
    before, loop = f.enter()
    f.emit(f"%i = phi i64 [ {first}, %{before} ], [ %next, %{loop} ]")
    f.emit(f"%sum = phi i64 [ 0, %{before} ], [ %sum.next, %{loop} ]")
    index = "%i"
    for _ in range(f.pick(0, 1, 3)):
        operation, operand = f.pick(
            ("mul", 3),
            ("shl", 2),
            ("xor", "%n"),
            ("add", "%i"),
            ("sub", 7),
            ("add", "%n"),
            ("lshr", 31),
            ("shl", 32),
        )
        index = f.value(f"{operation} i64 {index}, {operand}")
    if f.chance(0.5):
        low = f.value(f"trunc i64 {index} to i32")
        index = f"i32 {f.value(f'and i32 {low}, 511')}"
    else:
        index = f"i64 {f.value(f'and i64 {index}, 511')}"
    loaded = f.value(f"load i64, {FAT} {f.value(f'getelementptr i64, {FAT} %in, {index}')}")
    f.emit(f"%sum.next = add i64 %sum, {loaded}")
    if f.chance(0.1):
        f.emit(f"store i64 %i, {FAT} %out")
    f.emit(f"%next = add nsw {'nuw' if start >= 0 else ''} i64 %i, {step}")
    f.repeat_while(f.value(f"icmp {predicate} i64 %next, {bound}"), loop)
    f.result = "%sum.next"
