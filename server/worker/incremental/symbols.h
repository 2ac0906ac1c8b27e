// The module as the planner sees it: each global as parts, and which others it uses.
//
// A local that units share is given hidden visibility in place of its linkage, and the joiner makes
// it local again. A definition that LLVM may drop when unused is made one that it may not, since no
// unit can tell. So whether a global is local or needed is known here, and not from its value.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/worker/incremental/assembly.h"
#include "server/worker/incremental/ir_codec/encoder.h"
#include "server/worker/incremental/late_facts.h"
#include "server/worker/incremental/units.pb.h"

namespace llvm {
class TargetMachine;
}

namespace kiln::incremental {

struct Symbol;

// Bytes that units are made of. They go to the daemon once, when a unit first needs them.
struct Part {
  std::string bytes;
  std::optional<uint32_t> number{};
};

// A global's parts, as the input has it or once it is simplified.
struct EncodedGlobal {
  struct Reference {
    Symbol* symbol;
    ir_codec::Usage usage;
    // For a variable in a simplified function: see late_facts.h.
    uint32_t accesses = kEscapes;
  };
  Part declaration, definition;
  std::vector<Reference> references;
  bool calls_indirectly = false;
};

struct Symbol {
  llvm::StringRef name() const { return value->getName(); }
  bool IsFunctionDefinition() const {
    return isa<llvm::Function>(value) && !value->isDeclaration();
  }
  // Whether the object has it, if anything needs it.
  bool CanBeEmitted() const { return !value->isDeclarationForLinker(); }
  // Whether units that use it are given its value.
  bool IsImportedConstant() const;
  // Whether they could be, if it were constant.
  bool HasSmallValue() const;

  llvm::GlobalValue* value;
  // Its place in the module.
  uint32_t index;
  // If it was local: its name in the input, and in the object.
  bool is_local = false;
  std::string input_name{}, object_name{};
  // Whether the object has it even if nothing uses it.
  bool is_root = false;
  // Each unit that uses it has a copy; see CutStrategy::kCopyCallees.
  bool is_copied = false;
  Recipe::Role owned_role = Recipe::OWNED;
  // How many of the globals that have been reached refer to it.
  uint32_t users = 0;
  // A constant that is never imported, since its entries times its users would be the cost.
  bool is_busy_table = false;
  // A variable that simplified code has turned out never to change.
  bool is_unwritten = false;
  // Set once a root is known to reach it.
  std::unique_ptr<EncodedGlobal> original{};
};

// Symbols that one unit must emit. If the object has one, it has them all.
struct Group {
  // In an order that does not depend on the module's.
  std::vector<Symbol*> members;
  bool is_reached = false;
  bool is_needed = false;
};

class SymbolTable {
 public:
  SymbolTable(llvm::Module& module, const llvm::TargetMachine& machine, bool is_lean);

  // Changes the module, and encodes all that its roots reach. Fails if it cannot be cut.
  absl::Status Build();

  // In the module's order.
  std::deque<Symbol>& symbols() { return symbols_; }
  // Null if the module has no global of that name.
  Symbol* Find(llvm::StringRef name) const { return by_value_.lookup(module_.getNamedValue(name)); }
  // The IR has a mark in front of a name that is to be taken as it is.
  Symbol* FindByObjectName(const std::string& name) const {
    Symbol* symbol = Find(name);
    return symbol != nullptr ? symbol : Find("\1" + name);
  }
  Symbol& operator[](const llvm::GlobalValue& value) const { return *by_value_.lookup(&value); }
  // For a name that a new call to the library, and nothing before it, refers to.
  absl::Status Reach(Symbol& symbol);

  // For a symbol that can be emitted.
  Group& GroupOf(const Symbol& symbol) { return *groups_[symbol.index]; }

  llvm::Module& module() const { return module_; }
  const std::string& prelude() const { return prelude_; }
  // Null if the module has no debug information.
  const llvm::DICompileUnit* compile_unit() const { return common_.compile_unit; }
  const ir_codec::Outline& outline() const { return outline_; }
  const AssemblyChecker& assembly() const { return assembly_; }

 private:
  void ListSymbols();
  void TakeUsedLists();
  void MakeLinkable(Symbol& symbol);
  absl::Status Encode(Symbol& symbol);

  llvm::Module& module_;
  const llvm::TargetMachine& machine_;
  const bool is_lean_;
  const ir_codec::Common common_;
  ir_codec::Outline outline_;
  ir_codec::Encoder encoder_;
  AssemblyChecker assembly_{module_};
  std::string prelude_;
  std::deque<Symbol> symbols_;
  llvm::DenseMap<const llvm::GlobalValue*, Symbol*> by_value_;
  // By Symbol::index.
  std::vector<std::shared_ptr<Group>> groups_;
};

}  // namespace kiln::incremental
