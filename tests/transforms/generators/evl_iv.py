"""Vector-length loops as several versions of LLVM write them, over arrays that end with a page."""

from transforms.generators.function import BYTES, PAGE


def generate(f):
    f.attributes = "vscale_range(2,1024)"
    int_, lane = f.pick("i64", "i64", "i64", "i32"), f.pick("i8", "i16", "i32", "i64")
    factor = f.pick(1, 2, 4, 8)
    kind = f"<vscale x {factor} x {lane}>"
    every = f"<vscale x {factor} x i1> splat (i1 true)"
    exit_on = f.pick("index", "index", "done", "left")

    def convert(value, source, to):
        cast = "zext" if to == "i64" else "trunc"
        return value if source == to else f.value(f"{cast} {source} {value} to {to}")

    n = convert("%n", "i64", int_)
    start = f.value(f"sub i64 {PAGE}, {f.value(f'mul i64 %n, {BYTES[lane]}')}")
    source, destination = f.at("%in", start), f.at("%out", start)
    f.emit(f"br i1 {f.value(f'icmp sgt {int_} {n}, 0')}, label %setup, label %exit")
    f.start("setup")
    step, bound = _fixed_step(f, int_, n, factor)
    f.emit("br label %loop")

    f.start("loop")
    counters = {"done": (int_, 0), "trips": ("i64", 0)}
    if exit_on == "index":
        counters["index"] = (int_, 0)
    if exit_on == "left" or f.chance(0.3):
        counters["left"] = (int_, n)
    for name, (type_, first) in counters.items():
        f.emit(f"%{name} = phi {type_} [ {first}, %setup ], [ %{name}.next, %loop ]")
    if "left" not in counters:
        f.emit(f"%left = sub {int_} {n}, %done")
    length = f.value(
        f"call i32 @llvm.experimental.get.vector.length({int_} %left, i32 {factor}, " "i1 true)"
    )

    def element(base):
        shift, spelling = f.pick(1, 3), f.pick("plain", "plain", "add", "sub", "bytes", "not")
        index, unit, bias = "%done", lane, 0
        if spelling == "bytes":
            index, unit = f.value(f"mul {int_} %done, {BYTES[lane]}"), "i8"
        elif spelling == "not":
            index = f.value(f"sub {int_} {shift}, {f.value(f'xor {int_} %done, -1')}")
            bias = -shift - 1
        elif spelling != "plain":
            index = f.value(f"{spelling} {int_} %done, {shift}")
            bias = -shift if spelling == "add" else shift
        pointer = f.value(f"getelementptr {unit}, ptr {base}, {int_} {index}")
        return f.at(pointer, bias * BYTES[lane])

    loaded = [
        f.value(
            f"call {kind} @llvm.vp.load(ptr align {BYTES[lane]} {element(base)}, "
            f"{every}, i32 {length})"
        )
        for base in (source, destination)
    ]
    total = f.value(f"add {kind} {loaded[0]}, {loaded[1]}")
    f.emit(
        f"call void @llvm.vp.store({kind} {total}, ptr align {BYTES[lane]} "
        f"{element(destination)}, {every}, i32 {length})"
    )
    if f.chance(0.15):  # The body reads a counter.
        f.emit(f"store {int_} %{f.pick('done', exit_on)}, ptr %in")

    wide = convert(length, "i32", int_)
    changes = {
        "done": f"add {int_} %done, {wide}",
        "left": f"sub nuw {int_} %left, {wide}",
        "index": f"add {int_} %index, {step}",
        "trips": "add i64 %trips, 1",
    }
    for name in counters:
        f.emit(f"%{name}.next = {changes[name]}")
    limit = {"index": bound, "done": n, "left": 0}[exit_on]
    predicate, targets = f.pick(
        ("eq", "label %after, label %loop"), ("ne", "label %loop, label %after")
    )
    f.emit(f"br i1 {f.value(f'icmp {predicate} {int_} %{exit_on}.next, {limit}')}, {targets}")

    f.start("after")
    reported = f.pick("trips", "trips", exit_on)
    result = convert(f"%{reported}.next", counters[reported][0], "i64")
    f.emit("br label %exit")
    f.start("exit")
    f.result = f.value(f"phi i64 [ {result}, %after ], [ -1, %entry ]")


def _fixed_step(f, int_, n, factor):
    """The step and bound of the old counter. Some make the loop stop early or run on."""
    step = f.value(
        f"mul nuw {int_} {f.value(f'call {int_} @llvm.vscale.{int_}()')}, "
        f"{factor * f.pick(1, 1, 1, 1, 1, 2)}"
    )
    count = f.pick(
        n,
        n,
        n,
        n,
        f.value(f"add {int_} {n}, 1"),
        f.value(f"lshr {int_} {f.value(f'add {int_} {n}, 1')}, 1"),
    )
    up = f.value(f"add {int_} {count}, {f.value(f'add {int_} {step}, {f.pick(-1, -1, -1, 0)}')}")
    if f.chance(0.5):
        return step, f.value(f"and {int_} {up}, {f.value(f'sub {int_} 0, {step}')}")
    return step, f.value(f"sub {int_} {up}, {f.value(f'urem {int_} {up}, {step}')}")
