#include "server/worker/incremental/ir_codec/outline.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/xxhash.h"

namespace kiln::ir_codec {

Outline::Line Outline::Owner::LineOf(uint64_t token) const {
  return token - base < lines.size() ? lines[token - base] : Line{lines[0].file, 0};
}

const llvm::DINode* Outline::Owner::LocalOf(uint64_t token) const {
  return token - 1 < locals.size() ? locals[token - 1] : nullptr;
}

void Outline::KeyBySymbols(const llvm::Module& module) {
  for (const llvm::Function& function : module) {
    if (const llvm::DISubprogram* node = function.getSubprogram(); node && !by_node_.contains(node))
      Add(*node, function.getName());
  }
  for (const llvm::GlobalVariable& variable : module.globals()) {
    llvm::SmallVector<llvm::DIGlobalVariableExpression*, 1> expressions;
    variable.getDebugInfo(expressions);
    for (const llvm::DIGlobalVariableExpression* expression : expressions) {
      if (!by_node_.contains(expression->getVariable()))
        Add(*expression->getVariable(), variable.getName());
    }
  }
}

Outline::Owner& Outline::Add(const llvm::DINode& node, llvm::StringRef name) {
  const uint64_t hash = llvm::xxh3_64bits(name);
  uint64_t key = hash + namesakes_[hash]++;
  while (by_key_.contains(key)) ++key;
  Owner& owner = owners_.emplace_back(&node, key, 1 + (hash >> 46 << 12));
  by_key_[key] = by_node_[&node] = &owner;
  if (const auto* subprogram = dyn_cast<llvm::DISubprogram>(&node)) {
    owner.lines.push_back({subprogram->getFile(), subprogram->getLine()});
    line_tokens_[{&owner, {subprogram->getFile(), subprogram->getLine()}}] = owner.base;
  } else {
    owner.lines.push_back({cast<llvm::DIVariable>(node).getFile(), 0});
  }
  return owner;
}

Outline::Owner& Outline::OwnerOf(const llvm::DINode& node) {
  if (Owner* known = by_node_.lookup(&node)) return *known;
  if (const auto* variable = dyn_cast<llvm::DIVariable>(&node))
    return Add(node, variable->getName());
  // One that was inlined before the module came here has no symbol.
  if (const auto* subprogram = dyn_cast<llvm::DISubprogram>(&node))
    return Add(node, (subprogram->getLinkageName() + " " + subprogram->getName()).str());
  Owner& owner = OwnerOf(*cast<llvm::DILocalScope>(node).getSubprogram());
  return *(by_node_[&node] = &owner);
}

unsigned Outline::LineToken(const llvm::DILocalScope& scope, unsigned line) {
  if (line == 0) return 0;
  Owner& owner = OwnerOf(scope);
  const auto [token, is_new] =
      line_tokens_.try_emplace({&owner, {scope.getFile(), line}}, owner.base + owner.lines.size());
  if (is_new) owner.lines.push_back({scope.getFile(), line});
  return token->second;
}

unsigned Outline::LocalToken(const llvm::DILocalScope& scope, const llvm::DINode& local) {
  Owner& owner = OwnerOf(scope);
  const auto [token, is_new] = local_tokens_.try_emplace(&local, owner.locals.size() + 1);
  if (is_new) owner.locals.push_back(&local);
  return token->second;
}

llvm::MDNode* Outline::CookieTokens(const llvm::GlobalValue& user, const llvm::MDNode& cookies) {
  auto& tokens = cookie_tokens_[&user];
  llvm::SmallVector<llvm::Metadata*> operands;
  for (const llvm::MDOperand& operand : cookies.operands()) {
    const auto* cookie = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(operand);
    const uint64_t real = cookie != nullptr ? cookie->getLimitedValue(INT64_MAX) : 0;
    const uint64_t fresh = (llvm::xxh3_64bits(user.getName()) >> 2) + tokens.size();
    const uint64_t token = tokens.try_emplace(real, fresh).first->second;
    cookies_[token] = real;
    operands.push_back(llvm::ConstantAsMetadata::get(
        llvm::ConstantInt::get(llvm::Type::getInt64Ty(user.getContext()), token)));
  }
  return llvm::MDNode::get(user.getContext(), operands);
}

const Outline::Owner* Outline::Find(llvm::StringRef text) const {
  const std::optional<uint64_t> key = KeyIn(text);
  const auto found = key ? by_key_.find(*key) : by_key_.end();
  return found == by_key_.end() ? nullptr : found->second;
}

uint64_t Outline::CookieOf(uint64_t token) const {
  const auto found = cookies_.find(token);
  return found == cookies_.end() ? 0 : found->second;
}

std::string Outline::Marked(llvm::StringRef mark, uint64_t key) {
  return mark.str() + llvm::utohexstr(key, /*LowerCase=*/true, /*Width=*/16);
}

std::optional<uint64_t> Outline::KeyIn(llvm::StringRef text) {
  text = text.take_front(kMarkedKeySize);
  uint64_t key = 0;
  if (!(text.consume_front(kNameMark) || text.consume_front(kFileMark)) ||
      text.getAsInteger(16, key))
    return std::nullopt;
  return key;
}

}  // namespace kiln::ir_codec
