#include "server/worker/incremental/ir_codec/decoder.h"

#include "llvm/IR/Constants.h"

namespace kiln::ir_codec {

using llvm::GlobalValue;

Decoder::Decoder(llvm::Module& module, llvm::StringRef prelude)
    : module_(module), context_(module.getContext()) {
  Start(prelude);
  module.setTargetTriple(llvm::Triple(String()));
  module.setDataLayout(String());
  common_.features = String();
  usual_features_ = llvm::Attribute::get(context_, "target-features", common_.features);
  CompileUnit();
  for (llvm::StringRef name = String(); !name.empty(); name = String()) {
    llvm::NamedMDNode& named = *module.getOrInsertNamedMetadata(name);
    for (uint64_t nodes = Number(); nodes > 0; --nodes)
      named.addOperand(MetadataOf<llvm::MDNode>());
  }
  Finish();
}

GlobalValue& Decoder::Declare(llvm::StringRef declaration, bool to_be_defined) {
  Start(declaration);
  GlobalValue& global = *Declaration(to_be_defined);
  Finish();
  return global;
}

void Decoder::Define(GlobalValue& global, llvm::StringRef definition) {
  Start(definition);
  if (auto* alias = dyn_cast<llvm::GlobalAlias>(&global)) {
    alias->setAliasee(Constant());
    return Finish();
  }
  auto& object = cast<llvm::GlobalObject>(global);
  if (Flag()) {
    object.setComdat(module_.getOrInsertComdat(String()));
    object.getComdat()->setSelectionKind(Enum<llvm::Comdat::SelectionKind>());
  }
  object.eraseMetadata(llvm::LLVMContext::MD_dbg);
  for (const auto& [kind, node] : Attachments()) object.addMetadata(kind, *node);
  if (auto* function = dyn_cast<llvm::Function>(&object)) {
    Body(*function);
  } else {
    cast<llvm::GlobalVariable>(object).setInitializer(Constant());
  }
  Finish();
}

void Decoder::Start(llvm::StringRef part) {
  rest_ = part;
  types_.clear();
  attribute_lists_.clear();
  constants_.clear();
}

void Decoder::Finish() {
  RetainedNodes();
  if (!rest_.empty() || !later_locals_.empty()) Malformed();
  for (const llvm::TrackingMDRef& metadata : metadata_) {
    if (auto* node = dyn_cast<llvm::MDNode>(metadata.get())) node->resolveCycles();
  }
  metadata_.clear();
}

void Decoder::Malformed() { llvm::reportFatalInternalError("a unit's part is malformed"); }

llvm::StringRef Decoder::String() {
  const uint64_t size = Number();
  if (size > rest_.size()) Malformed();
  return std::exchange(rest_, rest_.drop_front(size)).take_front(size);
}

GlobalValue* Decoder::Global() {
  switch (Enum<Mention>()) {
    case Mention::kByName:
      if (GlobalValue* global = module_.getNamedValue(String())) return global;
      break;
    case Mention::kIntrinsic: {
      const llvm::StringRef name = String();
      return cast<llvm::Function>(
          module_.getOrInsertFunction(name, cast<llvm::FunctionType>(Type())).getCallee());
    }
    case Mention::kDeclared: {
      const llvm::StringRef start = rest_;
      Enum<GlobalKind>();
      GlobalValue* existing = module_.getNamedValue(String());
      rest_ = start;
      GlobalValue* declared = Declaration(/*to_be_defined=*/false);
      if (existing == nullptr) return declared;
      declared->eraseFromParent();
      return existing;
    }
    case Mention::kDefined: {
      auto* variable = cast<llvm::GlobalVariable>(Declaration(/*to_be_defined=*/true));
      for (const auto& [kind, node] : Attachments()) variable->addMetadata(kind, *node);
      variable->setInitializer(Constant());
      return variable;
    }
  }
  Malformed();
}

GlobalValue* Decoder::Declaration(bool to_be_defined) {
  const auto kind = Enum<GlobalKind>();
  const llvm::StringRef name = String();
  llvm::Type* type = Type();
  const unsigned address_space = Number();
  const auto linkage = Enum<GlobalValue::LinkageTypes>();
  GlobalValue* global = nullptr;
  if (kind == GlobalKind::kAlias && to_be_defined) {
    global = llvm::GlobalAlias::create(type, address_space, linkage, name, &module_);
  } else if (auto* signature = dyn_cast<llvm::FunctionType>(type)) {
    global = llvm::Function::Create(signature, linkage, address_space, name, &module_);
  } else {
    global = new llvm::GlobalVariable(module_, type, /*isConstant=*/false, linkage, nullptr, name,
                                      nullptr, GlobalValue::NotThreadLocal, address_space);
  }
  global->setVisibility(Enum<GlobalValue::VisibilityTypes>());
  global->setDLLStorageClass(Enum<GlobalValue::DLLStorageClassTypes>());
  global->setUnnamedAddr(Enum<GlobalValue::UnnamedAddr>());
  global->setThreadLocalMode(Enum<GlobalValue::ThreadLocalMode>());
  global->setDSOLocal(Flag());
  if (kind != GlobalKind::kAlias) ObjectProperties(cast<llvm::GlobalObject>(*global));
  return global;
}

void Decoder::ObjectProperties(llvm::GlobalObject& object) {
  object.setSection(String());
  for (const auto& [kind, node] : Attachments()) object.addMetadata(kind, *node);
  if (auto* function = dyn_cast<llvm::Function>(&object)) {
    function->setAlignment(Alignment());
    function->setCallingConv(Number());
    function->setAttributes(AttributeList());
    if (Flag()) function->setSubprogram(Subprogram(/*is_definition=*/false));
    if (function->hasKernelCallingConv()) {
      const bool discards = context_.shouldDiscardValueNames();
      context_.setDiscardValueNames(false);
      for (llvm::Argument& argument : function->args()) argument.setName(String());
      context_.setDiscardValueNames(discards);
    }
    return;
  }
  auto& variable = cast<llvm::GlobalVariable>(object);
  variable.setAlignment(Alignment());
  variable.setConstant(Flag());
  variable.setExternallyInitialized(Flag());
  if (const uint64_t model = Number(); model != 0)
    variable.setCodeModel(static_cast<llvm::CodeModel::Model>(model - 1));
  variable.setAttributes(AttributeSet());
}

}  // namespace kiln::ir_codec
