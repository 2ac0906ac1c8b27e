#include "server/worker/incremental/assembly.h"

#include "llvm/ADT/StringExtras.h"
#include "proto/common/status.h"
#include "server/worker/diagnostics/errors.h"
#include "server/worker/incremental/stable_names.h"

namespace kiln::incremental {
namespace {

using llvm::StringRef;

// clang-format off
// These affect only the bytes in which they stand. A symbol that one of them needs, and that
// another piece defines, is an error in the unit, and so the module is compiled whole.
constexpr StringRef kLocalDirectives[] = {
    ".2byte", ".4byte", ".8byte", ".align", ".ascii", ".asciz", ".balign", ".byte", ".double",
    ".dword", ".else", ".elseif", ".endif", ".endr", ".err", ".error", ".fill", ".float", ".half",
    ".if", ".ifb", ".ifc", ".ifeq", ".ifnb", ".ifnc", ".ifne", ".insn", ".int", ".irp", ".irpc",
    ".long", ".p2align", ".quad", ".rept", ".short", ".skip", ".sleb128", ".space", ".string",
    ".uleb128", ".word", ".zero"};
constexpr StringRef kSymbolDirectives[] = {".global", ".globl", ".hidden", ".size", ".type", ".weak"};
// clang-format on

std::string WithoutComments(StringRef text) {
  std::string kept;
  for (; text.contains("/*"); text = text.split("/*").second.split("*/").second)
    kept += text.split("/*").first;
  return kept + text.str();
}

StringRef WithoutLabels(StringRef statement) {
  while (llvm::getToken(statement).first.contains(':')) statement = statement.split(':').second;
  return statement.trim();
}

// Follows the assembler from section to section, to see whether it ends where it began.
class SectionStack {
 public:
  // Returns whether the directive is one that it knows.
  bool Follow(StringRef directive) {
    if (directive == ".popsection") {
      // What the text did not push is another piece's.
      is_lost_ |= places_.size() == 1;
      if (places_.size() > 1) places_.pop_back();
    } else if (directive == ".previous") {
      is_lost_ |= places_.back().before == kUnknown;
      std::swap(places_.back().now, places_.back().before);
    } else if (llvm::is_contained<StringRef>(
                   {".pushsection", ".section", ".subsection", ".text", ".data", ".bss"},
                   directive)) {
      if (directive == ".pushsection") places_.push_back(places_.back());
      places_.back() = {.now = kAway, .before = places_.back().now};
    } else {
      return false;
    }
    return true;
  }

  bool IsBalanced() const { return !is_lost_ && places_.size() == 1; }
  bool IsHome() const { return places_.back().now == kHome; }

 private:
  enum Where : uint8_t { kHome, kAway, kUnknown };
  struct Place {
    Where now, before;
  };

  llvm::SmallVector<Place> places_ = {{kHome, kUnknown}};
  bool is_lost_ = false;
};

}  // namespace

bool AssemblyChecker::IsSelfContained(StringRef directive, StringRef operands) const {
  if (llvm::is_contained(kLocalDirectives, directive)) return true;
  if (directive.starts_with(".cfi_")) return directive != ".cfi_sections";
  // No unit can see another's temporary symbol.
  if (directive == ".equ" || directive == ".set") return operands.starts_with(".L");
  // From here or from a label nearby, and not from the section's start.
  if (directive == ".org") {
    const StringRef after_digits = operands.drop_while(llvm::isDigit);
    return operands.starts_with(". ") ||
           (after_digits != operands && after_digits.starts_with('b'));
  }
  if (!llvm::is_contained(kSymbolDirectives, directive)) return false;
  if (directive == ".size" || directive == ".type") operands = operands.split(',').first;
  // The unit that defines a global has the last word on it.
  return llvm::all_of(llvm::split(operands, ','), [&](StringRef name) {
    const llvm::GlobalValue* global = module_.getNamedValue(name.trim());
    return name.find_first_of("\"\\$") == StringRef::npos &&
           (global == nullptr || global->isDeclaration()) &&
           module_.getNamedValue((name.trim() + kNumberedMark + "0").str()) == nullptr;
  });
}

absl::Status AssemblyChecker::AddSection(StringRef operands) {
  const auto [name, rest] = operands.split(',');
  sections_.insert(name.trim(" \t\""));
  // The joiner keeps one unit's copy of a group.
  return rest.split(',').first.find_first_of("G?") == StringRef::npos
             ? absl::OkStatus()
             : Uncuttable("its assembly adds to a group of sections");
}

absl::Status AssemblyChecker::Check(StringRef text, bool is_inline) {
  if (!checked_.insert(text.data()).second) return absl::OkStatus();
  const std::string code = WithoutComments(text);
  llvm::SmallVector<StringRef> statements;
  llvm::SplitString(code, statements, "\n;");
  SectionStack stack;
  int saved_options = 0;
  const auto sets_option = [] { return Uncuttable("its assembly sets an option for good"); };
  for (const StringRef statement : statements) {
    const auto [word, rest] = llvm::getToken(WithoutLabels(statement));
    const std::string directive = word.lower();
    const StringRef operands = rest.trim();
    if (word.starts_with('#')) continue;
    if (word.contains('=') || operands.starts_with('='))
      return Uncuttable("its assembly assigns to a symbol");
    if (directive == ".option") {
      saved_options += operands == "push";
      if (saved_options == 0) return sets_option();
      saved_options -= operands == "pop";
    } else if (stack.Follow(directive)) {
      if (directive == ".section" || directive == ".pushsection")
        RETURN_IF_ERROR(AddSection(operands));
    } else if (word.starts_with('.') && !IsSelfContained(directive, operands)) {
      return Uncuttable("its assembly has a directive that reaches beyond it: " + word);
    } else if (directive.starts_with(".glob")) {
      for (const StringRef name : llvm::split(operands, ',')) exported_.insert(name.trim());
    }
  }
  if (saved_options != 0) return sets_option();
  return stack.IsBalanced() && (stack.IsHome() || !is_inline)
             ? absl::OkStatus()
             : Uncuttable("its assembly stays in another section");
}

}  // namespace kiln::incremental
