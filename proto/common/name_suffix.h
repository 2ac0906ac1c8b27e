// LLVM makes a global's name unique with a number that only rises, as in ".str.7". Bitcode lacks
// it, so a module that has been through bitcode would name its later globals otherwise.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/IR/ValueSymbolTable.h"

namespace kiln {
namespace internal {

// The number is private, but the arguments of an explicit instantiation may name it.
uint32_t& LastUnique(llvm::ValueSymbolTable& table);
template <uint32_t llvm::ValueSymbolTable::* kMember>
struct Opener {
  friend uint32_t& LastUnique(llvm::ValueSymbolTable& table) { return table.*kMember; }
};
template struct Opener<&llvm::ValueSymbolTable::LastUnique>;

}  // namespace internal

// Include this in one file of a program.
inline uint32_t& LastNameSuffix(llvm::Module& module) {
  return internal::LastUnique(module.getValueSymbolTable());
}

}  // namespace kiln
