#include "server/worker/incremental/debug/merge.h"

#include "llvm/IR/Module.h"
#include "llvm/Support/BuryPointer.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/incremental/debug/declarations.h"
#include "server/worker/incremental/debug/locations.h"

namespace kiln::debug {
namespace {

using namespace llvm::dwarf;  // NOLINT(google-build-using-namespace): constants with prefixes.
using Owner = ir_codec::Outline::Owner;
using UnitEntry = UnitEntries::Entry;

// In a unit, these are the outline's.
bool IsDeclared(dwarf::Attribute name) {
  return llvm::is_contained(
      {DW_AT_name, DW_AT_decl_file, DW_AT_decl_line, DW_AT_type, DW_AT_abstract_origin,
       DW_AT_call_origin, DW_AT_call_file, DW_AT_call_line, DW_AT_external, DW_AT_artificial},
      name);
}

// Reads every unit before it describes anything, since that depends on what is inlined anywhere.
class Merger {
 public:
  Merger(join::JoinedObject& object, const Options& options)
      : options_(options), sections_(object, options.offset_relocation, options.address_size) {}

  absl::Status Run() {
    while (unit_.ReadNext()) AddUnit();
    Describe();
    // As from LLVM, a source that has nothing to describe has no compile unit.
    if (locations_.has_code() || !tree_.root().children.empty()) {
      locations_.DescribeRoot();
      lines_.Write(tree_);
      tree_.Write();
      locations_.Write();
    }
    return sections_.Finish();
  }

 private:
  // Where the entries that are being read belong.
  struct Context {
    const Owner& function;
    bool is_inlined;
  };
  struct Local {
    const llvm::DINode* node;
    // Null for a `using`.
    Entry* entry;
    Entry* parent;
  };
  using WithFunction = std::vector<std::pair<Entry*, const llvm::DISubprogram*>>;

  void AddUnit() {
    locations_.StartUnit();
    if (const auto* table = unit_.Find(unit_.root(), DW_AT_stmt_list)) lines_.Add(table->value);
    for (const UnitEntry* child : UnitEntries::ChildrenOf(unit_.root())) {
      if (child->tag == DW_TAG_variable) AddGlobal(*child);
      // The other subprograms are abstract or only declared, and are made afresh.
      if (child->tag == DW_TAG_subprogram &&
          (unit_.Find(*child, DW_AT_low_pc) != nullptr || unit_.Find(*child, DW_AT_ranges)))
        AddFunction(*child);
    }
  }

  Entry& Copy(const UnitEntry& from, Entry* parent) {
    Entry& entry = tree_.New(from.tag, parent);
    for (const UnitEntries::Attribute& attribute : unit_.AttributesOf(from)) {
      if (!IsDeclared(attribute.name)) locations_.Copy(attribute, entry);
    }
    return entry;
  }

  template <typename Node>
  const Owner* OwnerOf(const UnitEntry& entry) const {
    const Owner* owner = options_.outline.Find(unit_.NameOf(entry));
    return owner != nullptr && isa<Node>(owner->node) ? owner : nullptr;
  }

  void AddGlobal(const UnitEntry& from) {
    const Owner* owner = OwnerOf<llvm::DIGlobalVariable>(from);
    if (owner == nullptr) return sections_.Refuse("a variable");
    if (unit_.Find(from, DW_AT_location) != nullptr && !instances_.concrete.contains(owner->node))
      instances_.concrete[owner->node] = &Copy(from, nullptr);
  }

  void AddFunction(const UnitEntry& from) {
    const Owner* owner = OwnerOf<llvm::DISubprogram>(from);
    if (owner == nullptr) {
      // The back end's own, as from its outliner.
      Entry& entry = Copy(from, &tree_.root());
      tree_.AddString(entry, DW_AT_name, unit_.NameOf(from));
      return entry.AddFlag(DW_AT_artificial);
    }
    Entry& entry = Copy(from, nullptr);
    const auto* function = cast<llvm::DISubprogram>(owner->node);
    if (!instances_.concrete.try_emplace(function, &entry).second)
      instances_.abstract.insert(function);
    functions_.emplace_back(&entry, function);
    AddChildren(from, entry, {*owner, false});
  }

  // Returns the scope of a local among them, if there is one.
  const llvm::DILocalScope* AddChildren(const UnitEntry& from, Entry& parent, Context context) {
    const llvm::DILocalScope* scope = nullptr;
    for (const UnitEntry* child : UnitEntries::ChildrenOf(from)) {
      switch (child->tag) {
        case DW_TAG_formal_parameter:
        case DW_TAG_variable:
        case DW_TAG_label:
          scope = AddLocal(*child, parent, context);
          break;
        case DW_TAG_lexical_block:
          AddBlock(*child, parent, context);
          break;
        case DW_TAG_inlined_subroutine:
          AddInlined(*child, parent, context);
          break;
        case DW_TAG_call_site:
        case DW_TAG_call_site_parameter:
          AddCall(*child, parent, context);
          break;
        default:
          sections_.Refuse(TagString(child->tag));
      }
    }
    return scope;
  }

  const llvm::DILocalScope* AddLocal(const UnitEntry& from, Entry& parent, Context context) {
    const llvm::DINode* node =
        context.function.LocalOf(unit_.ValueOf(unit_.OriginOf(from), DW_AT_decl_line));
    if (node == nullptr) {
      sections_.Refuse("a local");
      return nullptr;
    }
    Entry* entry = isa<llvm::DIImportedEntity>(node) ? nullptr : &Copy(from, &parent);
    if (entry != nullptr && !context.is_inlined) instances_.concrete.try_emplace(node, entry);
    locals_.push_back({node, entry, &parent});
    return ScopeOf(*node).getNonLexicalBlockFileScope();
  }

  // LLVM leaves out a block that has no local, so one of those says which block this is.
  void AddBlock(const UnitEntry& from, Entry& parent, Context context) {
    Entry& entry = Copy(from, &parent);
    const auto* block = dyn_cast_or_null<llvm::DILexicalBlock>(AddChildren(from, entry, context));
    if (block == nullptr) return;
    if (!context.is_inlined) instances_.concrete.try_emplace(block, &entry);
    locals_.push_back({block, &entry, &parent});
  }

  void AddInlined(const UnitEntry& from, Entry& parent, Context context) {
    const Owner* callee = OwnerOf<llvm::DISubprogram>(from);
    if (callee == nullptr) return sections_.Refuse("an inlined function");
    Entry& entry = Copy(from, &parent);
    const auto line = context.function.LineOf(unit_.ValueOf(from, DW_AT_call_line));
    entry.AddNumber(DW_AT_call_file, lines_.NumberOf(line.file));
    entry.AddNumber(DW_AT_call_line, line.number);
    inlined_.emplace_back(&entry, cast<llvm::DISubprogram>(callee->node));
    instances_.abstract.insert(inlined_.back().second);
    AddChildren(from, entry, {*callee, true});
  }

  void AddCall(const UnitEntry& from, Entry& parent, Context context) {
    const auto* origin = unit_.Find(from, DW_AT_call_origin);
    const Owner* callee =
        origin != nullptr ? OwnerOf<llvm::DISubprogram>(unit_.At(origin->value)) : nullptr;
    if (origin != nullptr && callee == nullptr) return;
    Entry& entry = Copy(from, &parent);
    if (callee != nullptr) calls_.emplace_back(&entry, cast<llvm::DISubprogram>(callee->node));
    AddChildren(from, entry, context);
  }

  void Describe() {
    Declarations declarations(sections_, tree_, lines_, options_.unit, instances_);
    declarations.DescribeUnit(options_.values);
    for (const auto& [entry, function] : functions_)
      declarations.DescribeInstance(*function, *entry);
    for (const auto& [entry, function] : inlined_)
      entry->AddReference(DW_AT_abstract_origin, &declarations.Abstract(*function));
    for (const auto& [node, entry, parent] : locals_) {
      entry != nullptr ? declarations.DescribeLocal(*node, *entry, *parent)
                       : declarations.DescribeImport(*cast<llvm::DIImportedEntity>(node), *parent);
    }
    for (const auto& [entry, function] : calls_)
      entry->AddReference(DW_AT_call_origin, &declarations.Function(*function));
  }

  const Options& options_;
  Sections sections_;
  Tree tree_{sections_};
  UnitEntries unit_{sections_};
  Locations locations_{sections_, tree_, unit_};
  LineTable lines_{sections_, options_.outline, options_.unit};
  Instances instances_;
  WithFunction functions_, inlined_, calls_;
  std::vector<Local> locals_;
};

}  // namespace

absl::Status CheckMergeable(const llvm::Module& module) {
  using Unit = llvm::DICompileUnit;
  const llvm::NamedMDNode* units = module.getNamedMetadata("llvm.dbg.cu");
  if (units == nullptr || units->getNumOperands() == 0) return absl::OkStatus();
  if (units->getNumOperands() > 1) return Uncuttable("it has several compile units");
  const auto& unit = *cast<Unit>(units->getOperand(0));
  if (unit.getEmissionKind() == Unit::NoDebug) return absl::OkStatus();
  if (module.getDwarfVersion() != 5) return Uncuttable("its DWARF is not version 5");
  const auto language = static_cast<SourceLanguage>(unit.getSourceLanguage().getName());
  if (unit.getSourceLanguage().hasVersionedName() ||
      !(isC(language) || isCPlusPlus(language) || language == DW_LANG_OpenCL ||
        language == DW_LANG_HIP))
    return Uncuttable("it has debug information for a language outside the C family");
  if (unit.getEmissionKind() == Unit::DebugDirectivesOnly || !unit.getMacros().empty() ||
      unit.getNameTableKind() != Unit::DebugNameTableKind::None ||
      unit.getDebugInfoForProfiling() || unit.getFile()->getRawSource() != nullptr ||
      module.isDwarf64())
    return Uncuttable("its debug information has macros, tables of names, source or more");
  return absl::OkStatus();
}

absl::Status Merge(join::JoinedObject& object, const Options& options) {
  if (options.unit.getEmissionKind() == llvm::DICompileUnit::NoDebug) return absl::OkStatus();
  // The process exits after its reply, so it need never pay to free the entries.
  auto merger = std::make_unique<Merger>(object, options);
  const absl::Status status = merger->Run();
  llvm::BuryPointer(std::move(merger));
  return status;
}

}  // namespace kiln::debug
