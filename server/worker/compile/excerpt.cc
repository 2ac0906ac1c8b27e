#include "server/worker/compile/excerpt.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/ValueMapper.h"
#include "server/worker/targets/target_info.h"

namespace kiln {
namespace {

using llvm::GlobalValue;

// Late passes can fold a load from a constant, but seldom have a known index into a larger one.
constexpr uint64_t kMaxConstantBytes = 4 << 10;
// Every trial assembles it again.
constexpr size_t kMaxAssemblyBytes = 16 << 10;
// A smaller number may fit a shorter instruction.
constexpr uint64_t kFirstBlurredLine = 64;
constexpr unsigned kMaxLineBits = 20;

class Copier final : llvm::ValueMaterializer {
 public:
  explicit Copier(const llvm::Module& from) : module_("", from.getContext()) {
    module_.setTargetTriple(from.getTargetTriple());
    module_.setDataLayout(from.getDataLayout());
    llvm::SmallVector<llvm::Module::ModuleFlagEntry> flags;
    from.getModuleFlagsMetadata(flags);
    for (const auto& [behavior, key, value] : flags) {
      if (!key->getString().contains_insensitive("debug") && !key->getString().contains("Dwarf"))
        module_.addModuleFlag(behavior, key->getString(), mapper_.mapMetadata(*value));
    }
  }

  std::string Write(llvm::ArrayRef<const llvm::Function*> functions) {
    for (const llvm::Function* function : functions) CopyBody(*function);
    for (const llvm::Function* function : functions) KeepIfUsedElsewhere(*function);
    for (const llvm::Function* function : functions) {
      mapper_.remapFunction(*cast<llvm::Function>(map_[function]));
      CopyOrderOfUses(*function);
    }
    if (has_assembly_) {
      // It may define a macro or a symbol for the functions' own.
      const std::string& assembly = functions.front()->getParent()->getModuleInlineAsm();
      if (assembly.size() <= kMaxAssemblyBytes) module_.setModuleInlineAsm(assembly);
    }
    // What only their values name stays a declaration.
    for (const auto& [from, to] : std::exchange(variables_, {})) {
      to->setInitializer(mapper_.mapConstant(*from->getInitializer()));
      to->setLinkage(from->getLinkage());
    }

    llvm::SmallString<0> bytes;
    llvm::BitcodeWriter writer(bytes);
    writer.writeModule(module_, /*ShouldPreserveUseListOrder=*/true);
    writer.writeStrtab();
    return std::string(bytes);
  }

 private:
  void KeepIfUsedElsewhere(const llvm::Function& function) {
    const auto is_here = [this](const llvm::User* user) { return map_.count(user) > 0; };
    if (function.isDiscardableIfUnused() && !llvm::all_of(function.users(), is_here))
      cast<llvm::Function>(map_[&function])->setLinkage(GlobalValue::ExternalLinkage);
  }

  llvm::Value* materialize(llvm::Value* value) override {
    // Its function is only declared here.
    if (const auto* label = dyn_cast<llvm::BlockAddress>(value))
      return map_.count(label->getBasicBlock()) > 0 ? nullptr
                                                    : llvm::PoisonValue::get(label->getType());
    const auto* global = dyn_cast<GlobalValue>(value);
    if (global == nullptr) return nullptr;
    if (!global->getValueType()->isFunctionTy()) return DeclareVariable(*global);
    if (const auto* alias = dyn_cast<llvm::GlobalAlias>(global)) {
      auto* body = dyn_cast_or_null<llvm::Function>(map_.lookup(alias->getAliasee()));
      if (body != nullptr && !body->isDeclaration()) {
        auto* copy = llvm::GlobalAlias::create(alias->getLinkage(), alias->getName(), body);
        copy->copyAttributesFrom(alias);
        return copy;
      }
    }
    llvm::Function* declared = DeclareFunction(*global);
    // They are most of an excerpt's bytes, and matter only to a function with a body.
    declared->removeFnAttr("target-features");
    declared->setPersonalityFn(nullptr);
    declared->setPrefixData(nullptr);
    declared->setPrologueData(nullptr);
    return declared;
  }

  static void Declare(GlobalValue& to, const GlobalValue& from) {
    if (from.hasExternalWeakLinkage()) to.setLinkage(GlobalValue::ExternalWeakLinkage);
    to.setDSOLocal(from.isDSOLocal());
  }

  llvm::Function* DeclareFunction(const GlobalValue& from) {
    auto* to = llvm::Function::Create(cast<llvm::FunctionType>(from.getValueType()),
                                      GlobalValue::ExternalLinkage, from.getAddressSpace(),
                                      from.getName(), &module_);
    if (const auto* function = dyn_cast<llvm::Function>(&from)) to->copyAttributesFrom(function);
    Declare(*to, from);
    return to;
  }

  llvm::GlobalVariable* DeclareVariable(const GlobalValue& from) {
    const auto* variable = dyn_cast<llvm::GlobalVariable>(&from);
    auto* to = new llvm::GlobalVariable(module_, from.getValueType(),
                                        variable != nullptr && variable->isConstant(),
                                        GlobalValue::ExternalLinkage, nullptr, from.getName(),
                                        nullptr, from.getThreadLocalMode(), from.getAddressSpace());
    if (variable != nullptr) to->copyAttributesFrom(variable);
    Declare(*to, from);
    const bool is_per_kernel = from.getAddressSpace() ==
                               TargetInfo::Of(module_.getTargetTriple()).facts.kernel_address_space;
    // Its number changes whenever a string is added before it.
    if (from.hasPrivateLinkage() && !is_per_kernel)
      to->setName("kiln.private." + llvm::Twine(privates_++));
    if (variable != nullptr && variable->hasInitializer() &&
        (is_per_kernel ||
         (variable->isConstant() && variable->hasDefinitiveInitializer() &&
          module_.getDataLayout().getTypeAllocSize(from.getValueType()) <= kMaxConstantBytes))) {
      variables_.emplace_back(variable, to);
    }
    return to;
  }

  // Its operands are still the original's afterwards.
  void CopyBody(const llvm::Function& from) {
    llvm::Function& to = *DeclareFunction(from);
    to.setLinkage(from.getLinkage());
    to.copyMetadata(&from, 0);
    to.setSubprogram(nullptr);
    map_[&from] = &to;
    for (const auto& [argument, copy] : llvm::zip_equal(from.args(), to.args()))
      map_[&argument] = &copy;
    for (const llvm::BasicBlock& block : from) {
      llvm::BasicBlock* copied = llvm::BasicBlock::Create(to.getContext(), "", &to);
      map_[&block] = copied;
      for (const llvm::Instruction& instruction : block) {
        llvm::Instruction* copy = instruction.clone();
        copy->insertInto(copied, copied->end());
        // It is an offset into the source.
        copy->setMetadata(source_position_, nullptr);
        if (auto* call = dyn_cast<llvm::CallBase>(copy)) {
          has_assembly_ |= call->isInlineAsm();
          BlurLineNumbers(*call);
        }
        map_[&instruction] = copy;
      }
    }
    llvm::stripDebugInfo(to);
  }

  // A number beside a string is most often __LINE__, as in an assertion, which any edit above it
  // changes. One of the same width takes as much code.
  void BlurLineNumbers(llvm::CallBase& call) {
    const auto is_string = [](const llvm::Value* value) {
      llvm::StringRef text;
      return isa<llvm::GlobalVariable>(value) && llvm::getConstantStringInfo(value, text);
    };
    if (isa<llvm::IntrinsicInst>(call) || call.isInlineAsm() ||
        llvm::none_of(call.args(), is_string))
      return;
    for (llvm::Use& argument : call.args()) {
      const auto* number = dyn_cast<llvm::ConstantInt>(argument);
      if (number == nullptr || number->getValue().getActiveBits() > kMaxLineBits) continue;
      const uint64_t line = number->getZExtValue();
      if (line < kFirstBlurredLine) continue;
      const uint64_t rank = ranks_.try_emplace(line, ranks_.size() + 1).first->second;
      argument = llvm::ConstantInt::get(number->getType(),
                                        std::bit_floor(line) | rank % kFirstBlurredLine);
    }
  }

  void CopyOrderOfUses(const llvm::Function& from) {
    llvm::SmallDenseMap<const llvm::Use*, unsigned, 16> places;
    const auto copy_order = [&](const llvm::Value& value) {
      if (!value.hasNUsesOrMore(2)) return;
      places.clear();
      for (const llvm::Use& use : value.uses()) {
        if (const auto* user = cast_or_null<llvm::User>(map_.lookup(use.getUser())))
          places.try_emplace(&user->getOperandUse(use.getOperandNo()), places.size());
      }
      map_[&value]->sortUseList([&](const llvm::Use& a, const llvm::Use& b) {
        return places.lookup(&a) < places.lookup(&b);
      });
    };
    llvm::for_each(from.args(), copy_order);
    llvm::for_each(from, copy_order);
    llvm::for_each(llvm::instructions(from), copy_order);
  }

  llvm::Module module_;
  const unsigned source_position_ = module_.getMDKindID("srcloc");
  llvm::ValueToValueMapTy map_;
  llvm::ValueMapper mapper_{map_, llvm::RF_None, nullptr, this};
  // Those that are to have their values.
  std::vector<std::pair<const llvm::GlobalVariable*, llvm::GlobalVariable*>> variables_;
  bool has_assembly_ = false;
  unsigned privates_ = 0;
  // Of lines, by their first use, so that those which differ still do.
  llvm::DenseMap<uint64_t, uint64_t> ranks_;
};

}  // namespace

std::string Excerpt(const llvm::Module& module, llvm::ArrayRef<const llvm::Function*> functions) {
  return Copier(module).Write(functions);
}

std::vector<const llvm::Function*> WithCallees(const llvm::Function& function) {
  llvm::SetVector<const llvm::Function*, std::vector<const llvm::Function*>> found;
  found.insert(&function);
  for (size_t i = 0; i < found.size(); ++i) {
    for (const llvm::Instruction& instruction : llvm::instructions(*found[i])) {
      for (const llvm::Value* operand : instruction.operand_values()) {
        const auto* callee = dyn_cast<llvm::Function>(operand->stripPointerCastsAndAliases());
        if (callee != nullptr && !callee->isDeclaration()) found.insert(callee);
      }
    }
  }
  return found.takeVector();
}

}  // namespace kiln
