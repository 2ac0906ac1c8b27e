// A part is one global's declaration or definition, in bytes that depend on nothing else in its
// module. It names other globals, and numbers everything else for itself, so it stays the same
// when the module's constants, types, metadata or attribute groups are renumbered. Bitcode would
// do too, but needs a module built around each function, which takes longer than compiling most.
//
// Parts are only ever read by the build that wrote them, since the compiler's identity is in
// every cache key. So the format has no version, and uses LLVM's enumerations as they are.
//
//   <prelude>     ::= <triple> <layout> <features> <compile unit> <named metadata>
//   <declaration> ::= <kind> <name> <value type> <address space> <properties>
//   <definition>  ::= <comdat> <attachments> (<body> | <initialiser>) <retained nodes>
//                   | <aliasee>
//   <shared(T)>   ::= 0 <T> | <n>     A new type, constant or attribute list, or the nth.
//   <operand>     ::= <number << 2 | OperandTag> ...
//
// A number is ULEB128, and a string is its length and bytes. Encoder and Decoder have the details,
// in methods of the same names.
#pragma once

#include <cstdint>
#include <string>

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DebugInfoMetadata.h"

// A field that LLVM adds to a global, an instruction or a debug node would be lost in silence.
static_assert(LLVM_VERSION_MAJOR == 22, "check the codec against this LLVM: see CONTRIBUTING.md");

namespace kiln::ir_codec {

enum class GlobalKind : uint8_t { kFunction, kVariable, kAlias };

// How a part refers to a global.
enum class Mention : uint8_t {
  kByName,     // Its declaration is a part of its own.
  kIntrinsic,  // Its name and type follow.
  kDeclared,   // Its declaration follows: a pass has added a call to the library.
  kDefined,    // Its declaration and initialiser follow: a pass's constant, or a label table.
};

enum class OperandTag : uint8_t { kEarlier, kLater, kConstant, kOther };
inline constexpr int kOperandTagBits = 2;
enum class OtherOperand : uint8_t { kMetadata, kInlineAsm };

enum class AttributeForm : uint8_t {
  kPlain,
  kInteger,
  kType,
  kRange,
  kRanges,
  kString,
  kUsualFeatures
};

// Metadata that is not shared, and is not a kind of llvm::Metadata.
enum class MetadataTag : uint8_t { kNull, kNew, kLocal, kArguments, kFirstShared };

// Marks a local variable that holds the addresses of one function's labels, and that only this
// function uses. It is in the function's part, since passes change the two together.
inline constexpr char kLabelTable[] = "kiln-label-table";

// What all parts of a module take from its prelude.
struct Common {
  // clang gives most functions the same "target-features", of several kilobytes.
  std::string features;
  llvm::DICompileUnit* compile_unit = nullptr;
};

// Metadata kinds up to this one have the same number in every context.
inline constexpr unsigned kFixedMetadataKinds = 0
#define LLVM_FIXED_MD_KIND(id, name, value) +1  // NOLINT(bugprone-macro-parentheses)
#include "llvm/IR/FixedMetadataKinds.def"
#undef LLVM_FIXED_MD_KIND
    ;

}  // namespace kiln::ir_codec
