#include "server/passes/pointer_choice.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"

namespace kiln::passes {
namespace {

constexpr size_t kMaxNodes = 64;

bool IsChoice(const llvm::Value* value) {
  return llvm::isa<llvm::SelectInst, llvm::PHINode>(value);
}

// Freezes the condition in place, so that the select and all its mirrors agree.
llvm::Value* FrozenCondition(llvm::SelectInst& select) {
  llvm::Value* condition = select.getCondition();
  if (!llvm::isGuaranteedNotToBeUndefOrPoison(condition)) {
    select.setCondition(llvm::IRBuilder<>(&select).CreateFreeze(condition));
  }
  return select.getCondition();
}

}  // namespace

// Rebuilds the web of choices with other values at its leaves.
class PointerChoice::Mirror {
 public:
  using LeafFunction = llvm::function_ref<llvm::Value*(const Node&, llvm::IRBuilderBase&)>;

  Mirror(const PointerChoice& choice, llvm::Type* type, LeafFunction leaf)
      : choice_(choice), type_(type), leaf_(leaf) {}

  // The counterpart of `pointer + offset`, for use where `builder` is.
  llvm::Value* Of(llvm::Value* pointer, int64_t offset, llvm::IRBuilderBase& builder) {
    const Node node = choice_.Strip(pointer, offset);
    if (!IsChoice(node.first)) return leaf_(node, builder);
    if (llvm::Value* known = built_.lookup(node)) return known;
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(node.first)) return OfPhi(*phi, node.second);
    llvm::Value* result = OfSelect(*llvm::cast<llvm::SelectInst>(node.first), node.second);
    built_[node] = result;
    return result;
  }

 private:
  llvm::Value* OfSelect(llvm::SelectInst& select, int64_t offset) {
    using llvm::PatternMatch::m_One, llvm::PatternMatch::m_Zero, llvm::PatternMatch::match;
    llvm::IRBuilder<> builder(&select);
    llvm::Value* if_true = Of(select.getTrueValue(), offset, builder);
    llvm::Value* if_false = Of(select.getFalseValue(), offset, builder);
    if (if_true == if_false || llvm::isa<llvm::PoisonValue>(if_false)) return if_true;
    if (llvm::isa<llvm::PoisonValue>(if_true)) return if_false;
    llvm::Value* condition = FrozenCondition(select);
    if (match(if_true, m_One()) && match(if_false, m_Zero())) return condition;
    return builder.CreateSelect(condition, if_true, if_false, "", /*MDFrom=*/&select);
  }

  llvm::Value* OfPhi(llvm::PHINode& phi, int64_t offset) {
    llvm::PHINode* mirror = llvm::IRBuilder<>(&phi).CreatePHI(type_, phi.getNumIncomingValues());
    built_[{&phi, offset}] = mirror;
    for (llvm::BasicBlock* block : phi.blocks()) {
      llvm::IRBuilder<> builder(block->getTerminator());
      const int earlier = mirror->getBasicBlockIndex(block);  // A switch may have several edges.
      mirror->addIncoming(earlier >= 0 ? mirror->getIncomingValue(earlier)
                                       : Of(phi.getIncomingValueForBlock(block), offset, builder),
                          block);
    }
    return mirror;
  }

  const PointerChoice& choice_;
  llvm::Type* type_;
  LeafFunction leaf_;
  llvm::DenseMap<Node, llvm::Value*> built_;
};

std::optional<PointerChoice> PointerChoice::Match(llvm::Value* address,
                                                  const llvm::DataLayout& layout,
                                                  llvm::function_ref<bool(llvm::Value*)> is_named) {
  PointerChoice choice(address, layout);
  llvm::SmallSetVector<Node, 8> nodes;
  nodes.insert(choice.Strip(address, 0));
  for (size_t next = 0; next < nodes.size(); ++next) {
    const auto [value, offset] = nodes[next];
    if (nodes.size() > kMaxNodes || !llvm::isInt<32>(offset)) return std::nullopt;
    // An invoke's result exists only on its edge, where a mirror has no place to use it.
    if (llvm::isa<llvm::InvokeInst, llvm::CallBrInst>(value)) return std::nullopt;
    // A leaf gets its offset and is then cast straight to the address's space. That is sound only
    // for the flat one: it would move a buffer's descriptor, or cast a local to a global.
    if (next > 0 && !IsChoice(value) && value->getType() != address->getType() &&
        address->getType()->getPointerAddressSpace() != 0)
      return std::nullopt;
    if (IsChoice(value)) {
      for (llvm::Value* operand : llvm::cast<llvm::User>(value)->operand_values()) {
        if (operand->getType()->isPointerTy()) nodes.insert(choice.Strip(operand, offset));
      }
    } else if (const Arm arm = is_named(value) ? Arm{value, offset} : Arm{};
               !llvm::is_contained(choice.arms_, arm)) {
      choice.arms_.push_back(arm);
    }
  }
  return choice;
}

bool PointerChoice::is_chosen() const { return IsChoice(Strip(address_, 0).first); }

std::pair<llvm::PHINode*, llvm::SmallVector<PointerChoice::Arm>> PointerChoice::AsSinglePhi()
    const {
  const auto [root, offset] = Strip(address_, 0);
  auto* phi = llvm::dyn_cast<llvm::PHINode>(root);
  if (phi == nullptr) return {};
  llvm::SmallVector<Arm> arms;
  for (llvm::Value* incoming : phi->incoming_values()) {
    const Node node = Strip(incoming, offset);
    if (IsChoice(node.first)) return {};
    arms.push_back(ArmOf(node));
  }
  return {phi, arms};
}

llvm::Value* PointerChoice::BuildIsPicked(const Arm& arm, llvm::IRBuilderBase& builder) const {
  const auto leaf = [&](const Node& node, llvm::IRBuilderBase& at) {
    return at.getInt1(ArmOf(node) == arm);
  };
  return Mirror(*this, builder.getInt1Ty(), leaf).Of(address_, 0, builder);
}

llvm::Value* PointerChoice::BuildAddress(const Arm& arm, llvm::IRBuilderBase& builder) const {
  if (!is_chosen()) return address_;
  if (arm.first != nullptr) return BuildLeaf(arm, builder);
  const auto leaf = [&](const Node& node, llvm::IRBuilderBase& at) -> llvm::Value* {
    return ArmOf(node) == arm ? BuildLeaf(node, at) : llvm::PoisonValue::get(address_->getType());
  };
  return Mirror(*this, address_->getType(), leaf).Of(address_, 0, builder);
}

llvm::Value* PointerChoice::BuildAtLeaves(
    llvm::Type* type, llvm::IRBuilderBase& builder,
    llvm::function_ref<llvm::Value*(llvm::IRBuilderBase&, const Arm&, llvm::Value*)> build) const {
  const auto leaf = [&](const Node& node, llvm::IRBuilderBase& at) {
    return build(at, ArmOf(node), BuildLeaf(node, at));
  };
  return Mirror(*this, type, leaf).Of(address_, 0, builder);
}

PointerChoice::Node PointerChoice::Strip(llvm::Value* pointer, int64_t offset) const {
  llvm::APInt more(layout_->getIndexTypeSizeInBits(pointer->getType()), 0);
  llvm::Value* base =
      pointer->stripAndAccumulateConstantOffsets(*layout_, more, /*AllowNonInbounds=*/true);
  if (!more.isSignedIntN(32)) return {pointer, offset};
  return {base, offset + more.getSExtValue()};
}

PointerChoice::Arm PointerChoice::ArmOf(const Node& leaf) const {
  return llvm::is_contained(arms_, leaf) ? leaf : Arm{};
}

llvm::Value* PointerChoice::BuildLeaf(const Node& leaf, llvm::IRBuilderBase& builder) const {
  auto [pointer, offset] = leaf;
  if (offset != 0) {
    llvm::Type* index = layout_->getIndexType(pointer->getType());
    pointer = builder.CreatePtrAdd(pointer, llvm::ConstantInt::getSigned(index, offset));
  }
  return builder.CreateAddrSpaceCast(pointer, address_->getType());
}

}  // namespace kiln::passes
