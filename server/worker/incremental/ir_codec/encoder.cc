#include "server/worker/incremental/ir_codec/encoder.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Constants.h"

namespace kiln::ir_codec {

bool IsLabelTable(const llvm::GlobalValue& global) {
  const auto* variable = dyn_cast<llvm::GlobalVariable>(&global);
  return variable != nullptr && variable->hasAttribute(kLabelTable);
}

Common FindCommon(const llvm::Module& module) {
  llvm::MapVector<void*, size_t> counts;
  for (const llvm::Function& function : module) {
    if (const auto features = function.getFnAttribute("target-features"); features.isValid())
      ++counts[features.getRawPointer()];
  }
  Common common;
  if (!counts.empty()) {
    void* commonest = llvm::max_element(counts, llvm::less_second())->first;
    common.features = llvm::Attribute::fromRawPointer(commonest).getValueAsString();
  }
  if (const llvm::NamedMDNode* units = module.getNamedMetadata("llvm.dbg.cu");
      units != nullptr && units->getNumOperands() > 0)
    common.compile_unit = cast<llvm::DICompileUnit>(units->getOperand(0));
  return common;
}

Encoder::Encoder(const llvm::Module& module, const Common& common, HasPart has_part,
                 Outline* outline)
    : module_(module),
      common_(common),
      has_part_(std::move(has_part)),
      outline_(outline),
      cookie_kind_(module.getContext().getMDKindID("srcloc")),
      usual_features_(
          llvm::Attribute::get(module.getContext(), "target-features", common.features)) {
  module.getMDKindNames(metadata_kinds_);
}

std::string Encoder::EncodePrelude() {
  Start(nullptr);
  String(module_.getTargetTriple().str());
  String(module_.getDataLayoutStr());
  String(common_.features);
  CompileUnit();
  for (const llvm::NamedMDNode& named : module_.named_metadata()) {
    if (named.getName() == "llvm.dbg.cu") continue;
    String(named.getName());
    Number(named.getNumOperands());
    for (const llvm::MDNode* node : named.operands()) Metadata(node);
  }
  String("");
  RetainedNodes();
  if (!part_.references.empty()) Refuse("module metadata that names a global");
  return part_.bytes;
}

std::string Encoder::EncodeDeclaration(const llvm::GlobalValue& global) {
  Start(&global);
  Declaration(global);
  RetainedNodes();
  if (!part_.references.empty()) Refuse("a declaration whose metadata names a global");
  return part_.bytes;
}

Definition Encoder::EncodeDefinition(const llvm::GlobalValue& global) {
  Start(&global);
  if (const auto* alias = dyn_cast<llvm::GlobalAlias>(&global)) {
    Constant(alias->getAliasee());
    return part_;
  }
  const auto& object = cast<llvm::GlobalObject>(global);
  Number(object.hasComdat());
  if (const llvm::Comdat* comdat = object.getComdat()) {
    String(comdat->getName());
    Enum(comdat->getSelectionKind());
  }
  if (object.hasMetadata(llvm::LLVMContext::MD_associated)) Refuse("!associated metadata");
  AttachmentList attachments;
  object.getAllMetadata(attachments);
  Attachments(attachments);
  if (const auto* function = dyn_cast<llvm::Function>(&object)) {
    Body(*function);
  } else {
    Constant(cast<llvm::GlobalVariable>(object).getInitializer());
  }
  RetainedNodes();
  return part_;
}

absl::Status Encoder::Check() const {
  return refusal_.empty() ? absl::OkStatus() : absl::UnimplementedError("it has " + refusal_);
}

void Encoder::Start(const llvm::GlobalValue* subject) {
  subject_ = subject;
  part_.bytes.clear();
  part_.references.clear();
  part_.calls_indirectly = false;
  part_.assembly.clear();
  types_.clear();
  attribute_lists_.clear();
  constants_.clear();
  metadata_.clear();
  references_.clear();
  subprograms_.clear();
}

void Encoder::Refuse(const llvm::Twine& what) {
  if (refusal_.empty()) refusal_ = what.str();
}

void Encoder::String(llvm::StringRef text) {
  Number(text.size());
  part_.bytes += text;
}

void Encoder::Global(const llvm::GlobalValue& global) {
  if (const auto* function = dyn_cast<llvm::Function>(&global);
      function != nullptr && function->isIntrinsic()) {
    Enum(Mention::kIntrinsic);
    String(function->getName());
    Type(function->getFunctionType());
    return;
  }
  const bool has_part = has_part_(global);
  if (has_part || global.isDeclaration()) {
    references_[&global] = part_.references.size();
    part_.references.push_back({&global});
    Enum(has_part ? Mention::kByName : Mention::kDeclared);
    has_part ? String(global.getName()) : Declaration(global);
    return;
  }
  // Each part that uses a new constant gets a copy, so its address must not matter.
  const auto* variable = dyn_cast<llvm::GlobalVariable>(&global);
  if (variable == nullptr || !variable->hasLocalLinkage() ||
      !(IsLabelTable(global) || (variable->isConstant() && variable->hasGlobalUnnamedAddr()))) {
    return Refuse("a global that a pass added");
  }
  Enum(Mention::kDefined);
  Declaration(global);
  AttachmentList attachments;
  variable->getAllMetadata(attachments);
  Attachments(attachments);
  Constant(variable->getInitializer());
}

void Encoder::Declaration(const llvm::GlobalValue& global) {
  const auto* function = dyn_cast<llvm::Function>(&global);
  const auto* variable = dyn_cast<llvm::GlobalVariable>(&global);
  if (isa<llvm::GlobalIFunc>(global)) Refuse("an ifunc");
  if (global.hasPartition() || global.hasSanitizerMetadata())
    Refuse("a partitioned or tagged global");
  Enum(function ? GlobalKind::kFunction : variable ? GlobalKind::kVariable : GlobalKind::kAlias);
  const bool keeps_name = has_part_(global) || global.isDeclaration() || IsLabelTable(global);
  String(keeps_name ? global.getName() : "kiln.constant");
  Type(global.getValueType());
  Number(global.getAddressSpace());
  Enum(global.getLinkage());
  Enum(global.getVisibility());
  Enum(global.getDLLStorageClass());
  Enum(global.getUnnamedAddr());
  Enum(global.getThreadLocalMode());
  Number(global.isDSOLocal());
  if (function == nullptr && variable == nullptr) return;

  const auto& object = cast<llvm::GlobalObject>(global);
  String(object.getSection());
  AttachmentList attachments;
  if (object.isDeclaration()) object.getAllMetadata(attachments);
  llvm::erase_if(attachments, [](auto& each) { return each.first == llvm::LLVMContext::MD_dbg; });
  Attachments(attachments);
  if (function != nullptr) {
    Alignment(function->getAlign());
    Enum(function->getCallingConv());
    AttributeList(function->getAttributes());
    // A call is described only if its callee is.
    const llvm::DISubprogram* subprogram = function->getSubprogram();
    Number(subprogram != nullptr);
    if (subprogram != nullptr) Key(*subprogram, subprogram->getName());
    // These are in the code object's metadata.
    if (function->hasKernelCallingConv()) {
      for (const llvm::Argument& argument : function->args()) String(argument.getName());
    }
    return;
  }
  Alignment(variable->getAlign());
  Number(variable->isConstant());
  Number(variable->isExternallyInitialized());
  Number(variable->getCodeModelRaw());
  AttributeSet(variable->getAttributes());
}

}  // namespace kiln::ir_codec
