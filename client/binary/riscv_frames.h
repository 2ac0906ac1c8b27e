// Finds what a RISC-V function does to the stack, by following its instructions with what is known
// of each register. So it needs no unwind tables, which firmware seldom has, and it sees through
// outlined code and the routines that save registers.
#pragma once

#include "client/binary/disassembler.h"

namespace kiln::binary::riscv {

// Fills in its bytes, its calls and its gaps. A callee is an index into the layout's functions.
Frame ReadFrame(const Layout::Definition& function, const Layout& layout,
                const Disassembler& disassembler);

}  // namespace kiln::binary::riscv
