// Gives clang a main file whose unread end can be replaced while it is being parsed.
//
// This is the one file that uses clang's private members, so read it for each new LLVM.
#pragma once

#include "clang/Frontend/CompilerInstance.h"
#include "clang/Lex/Lexer.h"
#include "client/driver/record.pb.h"
#include "llvm/IR/Module.h"

namespace kiln::frontend {

class MainFile {
 public:
  static constexpr size_t kMaxBytes = 64 << 20;

  // Source locations are set aside for this many bytes. It depends on the text alone, so a module
  // is the same whether or not its front end was resumed.
  static size_t RoomFor(llvm::StringRef text);

  // Before clang's action begins.
  MainFile(clang::CompilerInstance& clang, llvm::StringRef text);
  // Once clang has given the file its locations. False if it has not taken this one.
  bool Confirm();

  llvm::StringRef text() const;
  // How many locations clang has made, as if none had been set aside.
  size_t CountLocations() const;

  // `text` is the same up to where `lexer` has read, and has the same room. `now` is what is at the
  // file's path. False if clang knows that file, or the old one, by another name too.
  bool Replace(llvm::StringRef text, const cc::FileAnswer& now, clang::Lexer& lexer);

  // Gives each `!srcloc` the number that clang would. They then no longer lead to their sources.
  void RenumberLocations(llvm::Module& module) const;

 private:
  class Buffer;

  clang::CompilerInstance& clang_;
  // clang owns it.
  Buffer* buffer_;
  const size_t first_size_;
};

}  // namespace kiln::frontend
