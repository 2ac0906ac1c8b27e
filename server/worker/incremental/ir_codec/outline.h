// What units see of a module's debug information, and the way back from that to the real thing.
//
// Passes and the back end need only its outline: which scopes there are, which positions are on one
// line, and how large each variable is. So a part has tokens in place of names, files, lines and
// types, and stays the same when those change. Each subprogram or global variable is an owner, with
// a key that is made from its symbol. In a unit, its name and its file are that key behind a mark,
// and its lines and locals are numbered in the order of their first use.
//
// The front end's cookies for inline assembly are offsets into the source, and get tokens too.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/DebugInfoMetadata.h"

namespace kiln::ir_codec {

class Outline {
 public:
  // The marks are of one length, and a key's hexadecimal digits follow.
  static constexpr llvm::StringLiteral kNameMark = "kiln~n", kFileMark = "kiln~f";
  static constexpr size_t kMarkedKeySize = kNameMark.size() + 16;

  struct Line {
    const llvm::DIFile* file;
    unsigned number;
  };

  struct Owner {
    // Line 0 is its own token. The token `base` is for the line that the owner is declared on.
    Line LineOf(uint64_t token) const;
    // A variable, a label or a `using` declaration. Null for a token that none has.
    const llvm::DINode* LocalOf(uint64_t token) const;

    // A DISubprogram or a DIGlobalVariable.
    const llvm::DINode* node;
    uint64_t key;
    // LLVM compares the lines of different functions, so these are seldom equal.
    unsigned base;
    std::vector<Line> lines{};
    std::vector<const llvm::DINode*> locals{};
  };

  // Call it once the globals have their stable names, and before any of the rest.
  void KeyBySymbols(const llvm::Module& module);

  // Each of these makes the token if it is new.
  Owner& OwnerOf(const llvm::DINode& node);
  unsigned LineToken(const llvm::DILocalScope& scope, unsigned line);
  unsigned LocalToken(const llvm::DILocalScope& scope, const llvm::DINode& local);
  llvm::MDNode* CookieTokens(const llvm::GlobalValue& user, const llvm::MDNode& cookies);

  // For text that starts with a marked key. Null for any other.
  const Owner* Find(llvm::StringRef text) const;
  uint64_t CookieOf(uint64_t token) const;

  static std::string Marked(llvm::StringRef mark, uint64_t key);
  static std::optional<uint64_t> KeyIn(llvm::StringRef text);

 private:
  Owner& Add(const llvm::DINode& node, llvm::StringRef name);

  std::deque<Owner> owners_;
  // Also for the blocks of a subprogram.
  llvm::DenseMap<const llvm::DINode*, Owner*> by_node_;
  std::unordered_map<uint64_t, Owner*> by_key_;
  // How many owners have had each name's hash.
  std::unordered_map<uint64_t, uint64_t> namesakes_;
  llvm::DenseMap<std::pair<const Owner*, std::pair<const llvm::DIFile*, unsigned>>, unsigned>
      line_tokens_;
  llvm::DenseMap<const llvm::DINode*, unsigned> local_tokens_;
  llvm::DenseMap<const llvm::GlobalValue*, llvm::DenseMap<uint64_t, uint64_t>> cookie_tokens_;
  std::unordered_map<uint64_t, uint64_t> cookies_;
};

}  // namespace kiln::ir_codec
