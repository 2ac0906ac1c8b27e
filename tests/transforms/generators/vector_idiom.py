"""Copies, loads and stores through nested selects and phis of locals, constants and globals."""

from transforms.generators.function import BYTES, PAGE

GLOBAL, LOCAL = "ptr addrspace(1)", "ptr addrspace(5)"


def generate(f):
    f.pointer = GLOBAL
    size = f.pick(4, 6, 7, 8, 12, 16, 16, 16, 24, 32, 48, 64, 68)
    align = f.pick(*[a for a in (1, 2, 4, 4, 8, 16) if size % a == 0])
    room = size * f.pick(1, 1, 2)
    locals_ = [
        f.value(f"alloca [{room} x i8], align 16, addrspace(5)") for _ in range(f.pick(1, 2, 2, 3))
    ]
    field = f.pick(*[t for t in BYTES if BYTES[t] <= align])
    for local in locals_:
        _fill(f, local, room, align, field if f.chance(0.85) else "i8")

    def flat(pointer, kind):
        return f.value(f"addrspacecast {kind} {pointer} to ptr")

    def leaf(writable):
        kind = f.pick("local", "local", "local", "page", "page" if writable else "constant")
        if kind == "local":
            offset = f.random.randrange(0, room - size + 1, align)
            return flat(f.at(f.pick(*locals_), offset, LOCAL), LOCAL)
        if kind == "constant":
            return flat(f.constant(size), "ptr addrspace(4)")
        return flat(f.at("%in", f.pick(0, PAGE - size)), GLOBAL)

    def choice(writable, depth=2):
        if depth == 0 or (depth < 2 and f.chance(0.6)):
            return leaf(writable)
        if f.chance(0.15):  # An arm that faults, and is never picked.
            never = f.value("icmp sgt i64 %n, 1000")
            unmapped = flat(f.at("%in", PAGE), GLOBAL)
            return f.value(f"select i1 {never}, ptr {unmapped}, ptr {choice(writable, depth - 1)}")
        join = f.pick(_select, _select, _phi, _phi, _swap_in_loop)
        return join(f, lambda: choice(writable, depth - 1))

    for slot in range(f.pick(1, 1, 2, 3)):
        out = flat(f.at("%out", 128 * slot), GLOBAL)
        operation = f.pick("from", "from", "from", "to", "move", "load", "store", "set")
        pointer = choice(writable=operation not in ("from", "load"))
        if f.chance(0.3):  # Between the choice and its use, an arm changes.
            f.emit(f"store {field} zeroinitializer, {LOCAL} {f.pick(*locals_)}, align {align}")
        tail = f"i64 {size}, i1 {'true' if f.chance(0.04) else 'false'})"
        copies = {"from": ("memcpy", out, pointer), "to": ("memcpy", pointer, out)}
        if operation == "move":
            copies["move"] = ("memmove", pointer, choice(writable=False))
        if operation in copies:
            name, to, source = copies[operation]
            f.emit(
                f"call void @llvm.{name}(ptr align {align} {to}, ptr align {align} {source}, "
                + tail
            )
        elif operation == "set":
            f.emit(f"call void @llvm.memset(ptr align {align} {pointer}, i8 {slot + 1}, {tail}")
        else:
            member = f.at(pointer, f.random.randrange(0, size, BYTES[field]), "ptr")
            source, to = (member, out) if operation == "load" else (out, member)
            f.emit(f"store {field} {f.value(f'load {field}, ptr {source}')}, ptr {to}")

    for i, local in enumerate(locals_):
        to = f.at("%out", 1024 + 256 * i)
        f.emit(
            f"call void @llvm.memcpy({GLOBAL} align 16 {to}, {LOCAL} align 16 {local}, "
            f"i64 {room}, i1 false)"
        )


def _fill(f, local, size, align, field):
    source = f.at("%in", f.random.randrange(256, 2048, 16))
    start = f.pick(
        f"memset({LOCAL} align {align} {local}, i8 {f.random.randrange(128)}",
        f"memcpy({LOCAL} align {align} {local}, {GLOBAL} align {align} {source}",
    )
    f.emit(f"call void @llvm.{start}, i64 {size}, i1 false)")
    for offset in range(0, size, BYTES[field]):
        if f.chance(4 * BYTES[field] / size):
            value = f.value(f"load {field}, {GLOBAL} {f.at(source, offset + 512)}")
            f.emit(f"store {field} {value}, {LOCAL} {f.at(local, offset, LOCAL)}")


def _select(f, arm):
    return f.value(f"select i1 {f.condition()}, ptr {arm()}, ptr {arm()}")


def _phi(f, arm):
    side, join = f.fresh("b"), f.fresh("b")
    incoming = [f"[ {arm()}, %{f.block} ]"]
    if f.chance(0.3):  # Two edges from one block.
        incoming *= 2
        f.emit(
            f"switch i32 {f.below(4)}, label %{side} [ i32 0, label %{join} "
            f"i32 2, label %{join} ]"
        )
    else:
        f.emit(f"br i1 {f.condition()}, label %{side}, label %{join}")
    f.start(side)
    f.emit(f"store i64 %n, {GLOBAL} {f.at('%out', 2048)}")
    incoming.append(f"[ {arm()}, %{f.block} ]")
    f.emit(f"br label %{join}")
    f.start(join)
    return f.value(f"phi ptr {', '.join(incoming)}")


def _swap_in_loop(f, arm):
    first, second, trips = arm(), arm(), f.below(3)
    front, back, count, after = (f.fresh() for _ in range(4))
    before, loop = f.enter()
    f.emit(f"{front} = phi ptr [ {first}, %{before} ], [ {back}, %{loop} ]")
    f.emit(f"{back} = phi ptr [ {second}, %{before} ], [ {front}, %{loop} ]")
    f.emit(f"{count} = phi i32 [ 0, %{before} ], [ {after}, %{loop} ]")
    f.emit(f"{after} = add i32 {count}, 1")
    f.repeat_while(f.value(f"icmp ult i32 {count}, {trips}"), loop)
    return front
