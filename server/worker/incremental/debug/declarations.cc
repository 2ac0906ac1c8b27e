// Declarations: scopes, functions and variables.

#include "server/worker/incremental/debug/declarations.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

namespace kiln::debug {
namespace {

using namespace llvm::dwarf;  // NOLINT(google-build-using-namespace): constants with prefixes.

llvm::DITypeRefArray TypesOf(const llvm::DISubprogram& function) {
  return function.getType() != nullptr ? function.getType()->getTypeArray() : nullptr;
}

const llvm::DIType* ResultOf(const llvm::DISubprogram& function) {
  const llvm::DITypeRefArray types = TypesOf(function);
  return types.size() > 0 ? types[0] : nullptr;
}

llvm::StringRef LinkageName(llvm::StringRef name) {
  return llvm::GlobalValue::dropLLVMManglingEscape(name);
}

}  // namespace

const llvm::DILocalScope& ScopeOf(const llvm::DINode& local) {
  if (const auto* block = dyn_cast<llvm::DILexicalBlockBase>(&local)) return *block->getScope();
  if (const auto* label = dyn_cast<llvm::DILabel>(&local)) return *label->getScope();
  if (const auto* import = dyn_cast<llvm::DIImportedEntity>(&local))
    return *cast<llvm::DILocalScope>(import->getScope());
  return *cast<llvm::DILocalVariable>(local).getScope();
}

void Declarations::DescribeUnit(
    const llvm::DenseMap<const llvm::DIGlobalVariable*, const llvm::Constant*>& values) {
  Entry& root = tree_.root();
  const llvm::StringRef producer =
      unit_.getFlags().empty()
          ? unit_.getProducer()
          : llvm::MDString::get(unit_.getContext(),
                                (unit_.getProducer() + " " + unit_.getFlags()).str())
                ->getString();
  tree_.AddString(root, DW_AT_producer, producer);
  root.Add(DW_AT_language, DW_FORM_data2, unit_.getSourceLanguage().getName());
  tree_.AddString(root, DW_AT_name, unit_.getFilename());
  tree_.AddString(root, DW_AT_LLVM_sysroot, unit_.getSysRoot());
  tree_.AddString(root, DW_AT_comp_dir, unit_.getDirectory());

  for (const llvm::DIGlobalVariableExpression* listed : unit_.getGlobalVariables()) {
    // One without a name is a string literal.
    if (listed->getVariable()->getName().empty()) continue;
    Entry& entry = Global(*listed->getVariable());
    if (entry.Has(DW_AT_location) || entry.Has(DW_AT_const_value)) continue;
    const llvm::DIExpression& expression = *listed->getExpression();
    if (const auto kind = expression.isConstant()) {
      AddConstant(entry, llvm::APInt(64, expression.getElement(1)),
                  kind == llvm::DIExpression::SignedOrUnsignedConstant::UnsignedConstant);
    } else {
      AddConstant(entry, values.lookup(listed->getVariable()), listed->getVariable()->getType());
    }
  }
  for (const llvm::DIType* type : unit_.getEnumTypes()) Type(type);
  for (const llvm::DIScope* kept : unit_.getRetainedTypes()) Type(dyn_cast<llvm::DIType>(kept));
  for (const llvm::DIImportedEntity* import : unit_.getImportedEntities())
    Import(*import, Scope(import->getScope()));
}

Entry& Declarations::Scope(const llvm::DIScope* scope) {
  if (scope == nullptr || isa<llvm::DIFile, llvm::DICompileUnit>(scope)) return tree_.root();
  if (const auto* type = dyn_cast<llvm::DIType>(scope)) return *Type(type);
  if (const auto* function = dyn_cast<llvm::DISubprogram>(scope);
      function != nullptr && !function->isDefinition())
    return Function(*function);
  if (const auto* local = dyn_cast<llvm::DILocalScope>(scope)) {
    if (HasAbstract(*local)) return Abstract(*local);
    Entry* concrete = instances_.concrete.lookup(local);
    return concrete != nullptr ? *concrete : Scope(local->getScope());
  }
  const auto* space = dyn_cast<llvm::DINamespace>(scope);
  if (space == nullptr) {
    sections_.Refuse("a module");
    return tree_.root();
  }
  if (Entry* known = entries_.lookup(space)) return *known;
  Entry& entry = tree_.New(DW_TAG_namespace, &Scope(space->getScope()));
  tree_.AddString(entry, DW_AT_name, space->getName());
  entry.AddFlag(DW_AT_export_symbols, space->getExportSymbols());
  return *(entries_[space] = &entry);
}

// A function with no code at all has one too, once something refers to it.
bool Declarations::HasAbstract(const llvm::DILocalScope& scope) const {
  const llvm::DISubprogram* function = scope.getSubprogram();
  return instances_.abstract.contains(function) || !instances_.concrete.contains(function);
}

Entry& Declarations::PlaceOf(const llvm::DISubprogram& definition) {
  const bool is_minimal = unit_.getEmissionKind() != llvm::DICompileUnit::FullDebug;
  return is_minimal || definition.getDeclaration() != nullptr ? tree_.root()
                                                              : Scope(definition.getScope());
}

void Declarations::DescribeInstance(const llvm::DISubprogram& function, Entry& entry) {
  PlaceOf(function).children.push_back(&entry);
  if (HasAbstract(function)) {
    entry.AddReference(DW_AT_abstract_origin, &Abstract(function));
  } else {
    Describe(function, entry);
  }
  if (const llvm::DITypeRefArray types = TypesOf(function);
      types.size() > 1 && types[types.size() - 1] == nullptr)
    tree_.New(DW_TAG_unspecified_parameters, &entry);
}

Entry& Declarations::Abstract(const llvm::DILocalScope& any) {
  const llvm::DILocalScope& scope = *any.getNonLexicalBlockFileScope();
  if (Entry* known = entries_.lookup(&scope)) return *known;
  const auto* function = dyn_cast<llvm::DISubprogram>(&scope);
  Entry& parent = function != nullptr ? PlaceOf(*function) : AbstractAround(scope);
  // Making its parent may have made it.
  if (Entry* known = entries_.lookup(&scope)) return *known;
  Entry& entry = tree_.New(function != nullptr ? DW_TAG_subprogram : DW_TAG_lexical_block, &parent);
  entries_[&scope] = &entry;
  if (function == nullptr) return entry;
  for (const llvm::DINode* local : function->getRetainedNodes()) {
    if (!isa<llvm::DIType>(local))
      have_locals_.insert(ScopeOf(*local).getNonLexicalBlockFileScope());
  }
  Describe(*function, entry);
  entry.AddNumber(DW_AT_inline, DW_INL_inlined);
  for (const llvm::DINode* local : function->getRetainedNodes()) {
    if (const auto* import = dyn_cast<llvm::DIImportedEntity>(local)) {
      Import(*import, Abstract(ScopeOf(*import)));
    } else if (isa<llvm::DILocalVariable, llvm::DILabel>(local)) {
      AbstractLocal(*local);
    }
  }
  return entry;
}

// An instance has no block without locals, and gdb needs the two trees to be alike.
Entry& Declarations::AbstractAround(const llvm::DILocalScope& block) {
  Entry& function = Abstract(*block.getSubprogram());
  for (const auto* around = &ScopeOf(block); !isa<llvm::DISubprogram>(around);
       around = &ScopeOf(*around)) {
    if (have_locals_.contains(around)) return Abstract(*around);
  }
  return function;
}

Entry& Declarations::Function(const llvm::DISubprogram& function) {
  if (function.isDefinition()) {
    Entry* concrete = instances_.concrete.lookup(&function);
    return concrete != nullptr ? *concrete : Abstract(function);
  }
  Entry& parent = Scope(function.getScope());
  if (Entry* known = entries_.lookup(&function)) return *known;
  Entry& entry = tree_.New(DW_TAG_subprogram, &parent);
  entries_[&function] = &entry;
  Describe(function, entry);
  return entry;
}

void Declarations::Describe(const llvm::DISubprogram& function, Entry& entry) {
  if (unit_.getEmissionKind() != llvm::DICompileUnit::FullDebug && function.isDefinition())
    return tree_.AddString(entry, DW_AT_name, function.getName());
  const llvm::DISubprogram* declared = function.getDeclaration();
  AddTemplateParameters(entry, function.getTemplateParams().get());
  if (declared == nullptr || declared->getLinkageName() != function.getLinkageName())
    tree_.AddString(entry, DW_AT_linkage_name, LinkageName(function.getLinkageName()));
  if (declared == nullptr) return DescribeSignature(function, entry);
  // Only what differs from the declaration.
  if (ResultOf(function) != ResultOf(*declared)) AddType(entry, ResultOf(function));
  if (const uint32_t file = lines_.NumberOf(function.getFile());
      file != lines_.NumberOf(declared->getFile()))
    entry.AddNumber(DW_AT_decl_file, file);
  if (function.getLine() != declared->getLine())
    entry.AddNumber(DW_AT_decl_line, function.getLine());
  entry.AddReference(DW_AT_specification, &Function(*declared));
}

void Declarations::DescribeSignature(const llvm::DISubprogram& function, Entry& entry) {
  tree_.AddString(entry, DW_AT_name, function.getName());
  AddAnnotations(entry, function.getAnnotations());
  AddPosition(entry, function.getFile(), function.getLine());
  entry.AddFlag(DW_AT_prototyped, function.isPrototyped() && IsC());
  // The unit has said so if a pass changed it.
  if (const unsigned convention = function.getType() != nullptr ? function.getType()->getCC() : 0;
      convention > DW_CC_normal && !entry.Has(DW_AT_calling_convention))
    entry.AddNumber(DW_AT_calling_convention, convention);
  AddType(entry, ResultOf(function));
  if (function.getVirtuality() != DW_VIRTUALITY_none) {
    entry.AddNumber(DW_AT_virtuality, function.getVirtuality());
    if (const unsigned slot = function.getVirtualIndex(); slot != UINT_MAX) {
      Section steps;
      PutFixed(steps, DW_OP_constu, 1);
      PutUnsigned(steps, slot);
      AddExpression(entry, DW_AT_vtable_elem_location, steps);
    }
    entry.AddReference(DW_AT_containing_type, Type(function.getContainingType()));
  }
  if (!function.isDefinition()) {
    entry.AddFlag(DW_AT_declaration);
    AddParameters(entry, TypesOf(function));
  }
  entry.AddFlag(DW_AT_artificial, function.isArtificial());
  entry.AddFlag(DW_AT_external, !function.isLocalToUnit());
  entry.AddFlag(DW_AT_reference, function.isLValueReference());
  entry.AddFlag(DW_AT_rvalue_reference, function.isRValueReference());
  entry.AddFlag(DW_AT_noreturn, function.isNoReturn());
  AddAccess(entry, function.getFlags());
  entry.AddFlag(DW_AT_explicit, function.isExplicit());
  entry.AddFlag(DW_AT_main_subprogram, function.isMainSubprogram());
  tree_.AddString(entry, DW_AT_trampoline, function.getTargetFuncName());
  entry.AddFlag(DW_AT_deleted, function.isDeleted());
}

void Declarations::DescribeLocal(const llvm::DINode& local, Entry& entry, Entry& parent) {
  const auto* block = dyn_cast<llvm::DILocalScope>(&local);
  if (!HasAbstract(ScopeOf(local))) {
    if (block == nullptr) Describe(local, entry, parent);
    return;
  }
  entry.AddReference(DW_AT_abstract_origin,
                     block != nullptr ? &Abstract(*block) : &AbstractLocal(local));
}

Entry& Declarations::AbstractLocal(const llvm::DINode& local) {
  Entry& parent = Abstract(ScopeOf(local));
  if (Entry* known = entries_.lookup(&local)) return *known;
  const auto* variable = dyn_cast<llvm::DILocalVariable>(&local);
  Entry& entry = tree_.New(variable == nullptr       ? DW_TAG_label
                           : variable->isParameter() ? DW_TAG_formal_parameter
                                                     : DW_TAG_variable,
                           &parent);
  entries_[&local] = &entry;
  Describe(local, entry, parent);
  return entry;
}

void Declarations::Describe(const llvm::DINode& local, Entry& entry, Entry& parent) {
  if (const auto* label = dyn_cast<llvm::DILabel>(&local)) {
    tree_.AddString(entry, DW_AT_name, label->getName());
    AddPosition(entry, label->getFile(), label->getLine());
    if (label->getColumn() != 0) entry.AddNumber(DW_AT_decl_column, label->getColumn());
    return entry.AddFlag(DW_AT_artificial, label->isArtificial());
  }
  const auto& variable = cast<llvm::DILocalVariable>(local);
  tree_.AddString(entry, DW_AT_name, variable.getName());
  AddAlignment(entry, variable.getAlignInBytes());
  AddAnnotations(entry, variable.getAnnotations());
  AddPosition(entry, variable.getFile(), variable.getLine());
  AddType(entry, variable.getType());
  const llvm::DIType* type = variable.getType();
  entry.AddFlag(DW_AT_artificial,
                variable.isArtificial() || (type != nullptr && type->isArtificial()));
  if (variable.isObjectPointer() && !parent.Has(DW_AT_object_pointer))
    parent.AddReference(DW_AT_object_pointer, &entry);
}

Entry& Declarations::Global(const llvm::DIGlobalVariable& variable) {
  Entry& parent = Scope(variable.getScope());
  if (Entry* known = entries_.lookup(&variable)) return *known;
  Entry* placed = instances_.concrete.lookup(&variable);
  Entry& entry = placed != nullptr ? *placed : tree_.New(DW_TAG_variable, nullptr);
  entries_[&variable] = &entry;
  // A debugger lists a function's variables in this order.
  const bool is_local = isa_and_present<llvm::DILocalScope>(variable.getScope());
  parent.children.insert(
      is_local ? parent.children.begin() + statics_[&parent]++ : parent.children.end(), &entry);

  if (const llvm::DIDerivedType* member = variable.getStaticDataMemberDeclaration()) {
    entry.AddReference(DW_AT_specification, &StaticMember(*member));
    if (variable.getType() != member->getBaseType()) AddType(entry, variable.getType());
  } else {
    tree_.AddString(entry, DW_AT_name, variable.getName());
    AddType(entry, variable.getType());
    entry.AddFlag(DW_AT_external, !variable.isLocalToUnit());
    AddPosition(entry, variable.getFile(), variable.getLine());
  }
  entry.AddFlag(DW_AT_declaration, !variable.isDefinition());
  AddAnnotations(entry, variable.getAnnotations());
  AddAlignment(entry, variable.getAlignInBytes());
  AddTemplateParameters(entry, variable.getTemplateParams());
  tree_.AddString(entry, DW_AT_linkage_name, LinkageName(variable.getLinkageName()));
  return entry;
}

void Declarations::DescribeImport(const llvm::DIImportedEntity& import, Entry& parent) {
  if (!HasAbstract(ScopeOf(import))) Import(import, parent);
}

Entry& Declarations::Import(const llvm::DIImportedEntity& import, Entry& parent) {
  if (Entry* known = entries_.lookup(&import)) return *known;
  Entry& entry = tree_.New(import.getTag(), &parent);
  entries_[&import] = &entry;
  AddPosition(entry, import.getFile(), import.getLine());
  tree_.AddString(entry, DW_AT_name, import.getName());
  const llvm::DINode* entity = import.getEntity();
  if (const auto* variable = dyn_cast_or_null<llvm::DIGlobalVariable>(entity)) {
    entry.AddReference(DW_AT_import, &Global(*variable));
  } else if (const auto* other = dyn_cast_or_null<llvm::DIImportedEntity>(entity)) {
    entry.AddReference(DW_AT_import, &Import(*other, Scope(other->getScope())));
  } else if (const auto* scope = dyn_cast_or_null<llvm::DIScope>(entity)) {
    entry.AddReference(DW_AT_import, &Scope(scope));
  } else {
    sections_.Refuse("an import");
  }
  return entry;
}

void Declarations::AddPosition(Entry& entry, const llvm::DIFile* file, unsigned line) {
  if (line == 0) return;
  entry.AddNumber(DW_AT_decl_file, lines_.NumberOf(file));
  entry.AddNumber(DW_AT_decl_line, line);
}

// These are btf_decl_tag and btf_type_tag.
void Declarations::AddAnnotations(Entry& entry, llvm::DINodeArray annotations) {
  if (!annotations) return;
  for (const llvm::Metadata* annotation : annotations->operands()) {
    const auto* pair = dyn_cast_or_null<llvm::MDTuple>(annotation);
    if (pair == nullptr || pair->getNumOperands() != 2 ||
        !llvm::all_of(pair->operands(), llvm::IsaAndPresentPred<llvm::MDString>))
      return sections_.Refuse("an annotation");
    Entry& child = tree_.New(DW_TAG_LLVM_annotation, &entry);
    tree_.AddString(child, DW_AT_name, cast<llvm::MDString>(pair->getOperand(0))->getString());
    tree_.AddString(child, DW_AT_const_value,
                    cast<llvm::MDString>(pair->getOperand(1))->getString());
  }
}

}  // namespace kiln::debug
