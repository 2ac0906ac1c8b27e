// How large an object will be once the linker has relaxed its calls. A call takes 8 bytes before
// that and 2 or 4 after, which changes what is smallest.
#pragma once

#include "llvm/Object/ELFObjectFile.h"
#include "server/worker/targets/search_space.h"

namespace kiln::riscv {

// As if it were linked alone, with all that it calls elsewhere out of a short jump's reach.
LinkedSize SizeWhenLinked(const llvm::object::ELFObjectFileBase& object);

}  // namespace kiln::riscv
