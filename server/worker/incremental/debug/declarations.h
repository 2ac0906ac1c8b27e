// Makes the entries for what the source declares, straight from the module's metadata: types,
// namespaces, and all of a function or a variable but where it is. No unit sees any of that, so
// each is described once, and a change to one recompiles nothing.
//
// An entry is made when it is first needed, and has the attributes that LLVM would give it in DWARF
// 5. tests/incremental/test_debug_information.py compares the two.
#pragma once

#include "llvm/ADT/DenseSet.h"
#include "server/worker/incremental/debug/line_table.h"
#include "server/worker/incremental/debug/tree.h"

namespace kiln::debug {

// The entries that the units have for the module's nodes. They have only their locations.
struct Instances {
  // Functions that are inlined or copied. What their instances share is in an abstract entry.
  llvm::DenseSet<const llvm::DISubprogram*> abstract;
  // The first out-of-line instance of a function, a block or a local, and each global variable.
  llvm::DenseMap<const llvm::DINode*, Entry*> concrete;
};

// For a block, a variable, a label or a `using` in a function.
const llvm::DILocalScope& ScopeOf(const llvm::DINode& local);

class Declarations {
 public:
  Declarations(Sections& sections, Tree& tree, LineTable& lines, const llvm::DICompileUnit& unit,
               const Instances& instances)
      : sections_(sections), tree_(tree), lines_(lines), unit_(unit), instances_(instances) {}

  // The unit's own attributes, and all that it lists.
  void DescribeUnit(
      const llvm::DenseMap<const llvm::DIGlobalVariable*, const llvm::Constant*>& values);
  // Puts an out-of-line instance in its place, and describes it.
  void DescribeInstance(const llvm::DISubprogram& function, Entry& entry);
  // For a block, a variable or a label of any instance.
  void DescribeLocal(const llvm::DINode& local, Entry& entry, Entry& parent);
  // For a `using` in any instance.
  void DescribeImport(const llvm::DIImportedEntity& import, Entry& parent);

  Entry& Abstract(const llvm::DILocalScope& scope);
  // What a call refers to.
  Entry& Function(const llvm::DISubprogram& function);

 private:
  // declarations.cc
  Entry& Scope(const llvm::DIScope* scope);
  Entry& PlaceOf(const llvm::DISubprogram& definition);
  bool HasAbstract(const llvm::DILocalScope& scope) const;
  void Describe(const llvm::DISubprogram& function, Entry& entry);
  void DescribeSignature(const llvm::DISubprogram& function, Entry& entry);
  Entry& AbstractAround(const llvm::DILocalScope& block);
  Entry& AbstractLocal(const llvm::DINode& local);
  void Describe(const llvm::DINode& local, Entry& entry, Entry& parent);
  Entry& Global(const llvm::DIGlobalVariable& variable);
  Entry& Import(const llvm::DIImportedEntity& import, Entry& parent);
  void AddPosition(Entry& entry, const llvm::DIFile* file, unsigned line);
  void AddAnnotations(Entry& entry, llvm::DINodeArray annotations);

  // types.cc
  Entry* Type(const llvm::DIType* type);
  void AddType(Entry& entry, const llvm::DIType* type) {
    entry.AddReference(dwarf::DW_AT_type, Type(type));
  }
  void Describe(const llvm::DIBasicType& type, Entry& entry);
  void Describe(const llvm::DIDerivedType& type, Entry& entry);
  void Describe(const llvm::DISubroutineType& type, Entry& entry);
  void Describe(const llvm::DICompositeType& type, Entry& entry);
  void DescribeArray(const llvm::DICompositeType& type, Entry& entry);
  void AddBound(Entry& entry, dwarf::Attribute name, llvm::DISubrange::BoundType bound);
  void AddElement(const llvm::DINode& element, const llvm::DICompositeType& type, Entry& parent);
  void AddMember(const llvm::DIDerivedType& member, Entry& parent);
  Entry& StaticMember(const llvm::DIDerivedType& member);
  void AddParameters(Entry& entry, llvm::DITypeRefArray types);
  void AddTemplateParameters(Entry& entry, llvm::DINodeArray parameters);
  void AddConstant(Entry& entry, const llvm::Constant* value, const llvm::DIType* type);
  void AddConstant(Entry& entry, const llvm::APInt& value, bool is_unsigned);
  void AddExpression(Entry& entry, dwarf::Attribute name, const Section& steps);
  static void AddAccess(Entry& entry, llvm::DINode::DIFlags flags);
  static void AddAlignment(Entry& entry, uint32_t bytes);
  bool IsC() const;

  Sections& sections_;
  Tree& tree_;
  LineTable& lines_;
  const llvm::DICompileUnit& unit_;
  const Instances& instances_;
  // For a definition of a function and its locals, these are the abstract ones.
  llvm::DenseMap<const llvm::DINode*, Entry*> entries_;
  llvm::DenseSet<const llvm::DILocalScope*> have_locals_;
  // How many static variables stand before a function's other children.
  llvm::DenseMap<const Entry*, uint32_t> statics_;
  Entry* index_type_ = nullptr;
};

}  // namespace kiln::debug
