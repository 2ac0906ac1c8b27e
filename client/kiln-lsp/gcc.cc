#include "client/kiln-lsp/gcc.h"

#include "client/library/find_program.h"
#include "client/support/targets.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"

namespace kiln::lsp {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

// The value of the last flag that has this prefix.
StringRef Last(const Command& flags, StringRef prefix) {
  for (StringRef flag : llvm::reverse(flags)) {
    if (flag.consume_front(prefix)) return flag;
  }
  return "";
}

// Toolchains keep their C library in PREFIX/TRIPLE, and Debian's in PREFIX/lib/picolibc/TRIPLE.
void AddHeaders(const fs::path& program, const std::string& triple, const Command& flags,
                Command& implied) {
  const fs::path prefix = program.parent_path().parent_path();
  const auto uses = [&](StringRef specs) {
    return llvm::any_of(flags, [&](StringRef flag) { return flag.ends_with(specs); });
  };
  const fs::path include = prefix / triple / "include";
  std::error_code error;
  for (fs::directory_iterator version(include / "c++", error), end; !error && version != end;
       version.increment(error)) {
    for (const fs::path& folder : {version->path(), version->path() / triple})
      implied.push_back("-stdlib++-isystem" + folder.string());
  }
  for (const auto& [is_used, folder] :
       {std::pair(uses("picolibc.specs"), prefix / "lib/picolibc" / triple / "include"),
        std::pair(uses("nano.specs"), include / "newlib-nano"), std::pair(true, include)}) {
    if (is_used && fs::is_directory(folder, error))
      implied.push_back("-idirafter" + folder.string());
  }
}

}  // namespace

bool IsGcc(const std::string& compiler, const Command& flags) {
  return Last(flags, "--target=").empty() && !llvm::is_contained(flags, "-target") &&
         llvm::Regex("(^|-)(gcc|g\\+\\+|c\\+\\+|cc)(-[0-9.]+)?(\\.exe)?$")
             .match(fs::path(compiler).filename().string());
}

Command ImpliedFlags(const std::string& compiler, const std::string& folder, const Command& flags) {
  const std::string name = fs::path(compiler).filename();
  llvm::SmallVector<StringRef> parts;
  if (FindTarget(name) == nullptr ||
      !llvm::Regex("^(.*)-(gcc|cc|clang|g\\+\\+|c\\+\\+)").match(name, &parts))
    return {};
  const std::string triple = parts[1].str();
  if (!triple.starts_with("riscv") || StringRef(triple).contains("linux"))
    return {"--target=" + triple};
  // One toolchain serves both widths, and clang knows none of its vendors.
  const StringRef isa = Last(flags, "-march=");
  const bool is_64 =
      isa.empty() ? triple.starts_with("riscv64") : isa.contains("64") && !isa.starts_with("rv32");
  Command implied = {is_64 ? "--target=riscv64-unknown-elf" : "--target=riscv32-unknown-elf"};
  const fs::path program =
      name == compiler ? ProgramOnPath(name) : ProgramAt(fs::path(folder) / compiler);
  if (IsGcc(name, flags) && !program.empty() && !llvm::is_contained(flags, "-nostdinc") &&
      Last(flags, "--sysroot").empty())
    AddHeaders(program, triple, flags, implied);
  return implied;
}

}  // namespace kiln::lsp
