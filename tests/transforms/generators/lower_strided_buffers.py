"""Strided pointers into pages seen as 16 records of 256 bytes, which is how host.py models them."""

from transforms.generators.function import BYTES

RESOURCE, STRIDED = "ptr addrspace(8)", "ptr addrspace(9)"


def generate(f):
    f.pointer = RESOURCE
    lane, lanes = f.pick(*BYTES), f.pick(1, 1, 2, 3, 4, 5, 8)
    kind = lane if lanes == 1 else f"<{lanes} x {lane}>"
    align = f.pick(1, 2, 4, 4, 8, 16)

    def pointer(depth):
        """Each level adds at most 48 to the offset, which so stays within the record."""
        if depth == 0:
            return f.value(f"addrspacecast {RESOURCE} {f.pick('%out', '%in')} to {STRIDED}")
        inner, operation = pointer(depth - 1), f.pick("gep", "index", "index", "select", "loop")
        if operation == "gep":
            return f.value(f"getelementptr [{align} x i8], {STRIDED} {inner}, i32 {f.below(4)}")
        if operation == "index":
            return f.value(
                f"call {STRIDED} @kiln.strided.set.index({STRIDED} {inner}, " f"i32 {f.below(16)})"
            )
        if operation == "select":
            return f.value(
                f"select i1 {f.condition()}, {STRIDED} {inner}, " f"{STRIDED} {pointer(depth - 1)}"
            )
        trips, moved, after = f.below(3), f.fresh(), f.fresh()
        before, loop = f.enter()
        current = f.value(f"phi {STRIDED} [ {inner}, %{before} ], [ {moved}, %{loop} ]")
        count = f.value(f"phi i32 [ 0, %{before} ], [ {after}, %{loop} ]")
        f.emit(f"{moved} = getelementptr i8, {STRIDED} {current}, i64 {align}")
        f.emit(f"{after} = add i32 {count}, 1")
        f.repeat_while(f.value(f"icmp ult i32 {count}, {trips}"), loop)
        return moved

    for _ in range(f.pick(1, 2)):
        value = f.value(f"load {kind}, {STRIDED} {pointer(f.pick(1, 3))}, align {align}")
        f.emit(f"store {kind} {value}, {STRIDED} {pointer(f.pick(1, 3))}, align {align}")
