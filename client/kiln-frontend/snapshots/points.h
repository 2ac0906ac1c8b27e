// Chooses the points of a main file at which to leave snapshots:
//
//   before the first of the project's own headers, which serves an edit of one of them
//   at the first token after a run of includes
//   shortly before the latest edit, or before the include of a header that has changed
//   wherever much has been done since the last
//
// Work is measured in bytes of source and of syntax tree, so the points never depend on time.
#pragma once

#include <functional>

#include "clang/Lex/PPCallbacks.h"
#include "clang/Lex/Preprocessor.h"
#include "client/kiln-frontend/snapshots/main_file.h"

namespace kiln::frontend {

class Points final : public clang::PPCallbacks {
 public:
  // `pause` is told how many bytes of the main file clang may have looked at. `wanted` is as in an
  // Assignment.
  Points(clang::CompilerInstance& clang, const MainFile& file, size_t wanted,
         std::function<void(size_t prefix)> pause);

  clang::Lexer& lexer() const { return *lexer_; }
  // From within `pause`: the text has been replaced, and differs from `edit` on.
  void NoteResumed(size_t edit, size_t wanted);
  // The last point that came before clang had looked at so many files, or 0.
  size_t LastBefore(size_t files) const;

  void FileChanged(clang::SourceLocation location, FileChangeReason reason,
                   clang::SrcMgr::CharacteristicKind, clang::FileID) override;
  void EmbedDirective(clang::SourceLocation, llvm::StringRef, bool,
                      clang::OptionalFileEntryRef file,
                      const clang::LexEmbedParametersResult&) override;
  void HasEmbed(clang::SourceLocation, llvm::StringRef, bool,
                clang::OptionalFileEntryRef file) override;

 private:
  void TakeToken(const clang::Token& token);
  void Consider(bool is_landmark);
  void NoteEmbedded(clang::OptionalFileEntryRef file);
  size_t Work() const;
  size_t Prefix() const;

  clang::CompilerInstance& clang_;
  const MainFile& file_;
  const std::function<void(size_t)> pause_;
  clang::Lexer* lexer_ = nullptr;
  // clang has used the unread end of the file.
  bool has_read_ahead_ = false;
  bool follows_include_ = false;
  bool has_met_own_header_ = false;
  // The first point from this offset on is taken, if it does not reach the edit.
  size_t wanted_;
  size_t edit_ = SIZE_MAX;
  size_t work_at_last_ = 0;
  int taken_ = 0;
  // The offset after each include, and how many files clang had looked at by then.
  std::vector<std::pair<size_t, size_t>> includes_;
};

}  // namespace kiln::frontend
