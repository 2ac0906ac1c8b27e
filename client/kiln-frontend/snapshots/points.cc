#include "client/kiln-frontend/snapshots/points.h"

#include "clang/AST/ASTContext.h"
#include "client/kiln-frontend/observer.h"

namespace kiln::frontend {
namespace {

using llvm::StringRef;

// A MiB of work takes about 10 ms, and so does leaving a large snapshot.
constexpr size_t kWorkBeforeEdit = 32 << 10;
constexpr size_t kWorkBeforeLandmark = 256 << 10;
constexpr size_t kWorkBeforeAnywhere = 4 << 20;
// Device libraries are read before the source.
constexpr size_t kWorkOfLibraries = 1 << 20;
constexpr int kMostOfOneRun = 6;
constexpr int kMostLinesBeforeEdit = 40;

// The next edit is likely to be in the same function.
size_t ShortlyBefore(StringRef text, size_t edit) {
  size_t line = text.rfind('\n', edit);
  for (int i = 0; i < kMostLinesBeforeEdit && line != StringRef::npos; ++i) {
    line = text.rfind('\n', line);
    if (text.substr(line + 1).starts_with('}')) break;
  }
  return line + 1;
}

bool NextIncludeIsQuoted(StringRef rest) {
  return rest.split("#include").second.ltrim().starts_with('"');
}

}  // namespace

Points::Points(clang::CompilerInstance& clang, const MainFile& file, size_t wanted,
               std::function<void(size_t)> pause)
    : clang_(clang), file_(file), pause_(std::move(pause)), wanted_(wanted ? wanted : SIZE_MAX) {
  clang.getPreprocessor().setTokenWatcher([this](const clang::Token& token) { TakeToken(token); });
}

void Points::NoteResumed(size_t edit, size_t wanted) {
  taken_ = 0;
  edit_ = wanted != 0 ? SIZE_MAX : edit;
  wanted_ = wanted != 0 ? wanted : edit == SIZE_MAX ? edit : ShortlyBefore(file_.text(), edit);
}

size_t Points::LastBefore(size_t files) const {
  size_t last = 0;
  for (const auto& [offset, seen] : includes_) {
    if (seen <= files) last = offset;
  }
  return last;
}

void Points::FileChanged(clang::SourceLocation location, FileChangeReason reason,
                         clang::SrcMgr::CharacteristicKind, clang::FileID) {
  const clang::SourceManager& sources = clang_.getSourceManager();
  const clang::FileID id = sources.getFileID(location);
  if (id != sources.getMainFileID()) {
    // A mere copy would have the main file's checksum.
    if (reason == EnterFile) has_read_ahead_ |= sources.getBufferDataOrNone(id) == file_.text();
  } else if (lexer_ == nullptr) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): there is no other subclass.
    lexer_ = static_cast<clang::Lexer*>(clang_.getPreprocessor().getCurrentFileLexer());
  } else if (reason == ExitFile && clang_.getPreprocessor().getCurrentLexer() == lexer_) {
    const size_t offset = lexer_->getCurrentBufferOffset();
    includes_.emplace_back(offset, Observed().conditions().files_size());
    follows_include_ = true;
    const bool is_first = !has_met_own_header_ && NextIncludeIsQuoted(file_.text().substr(offset));
    has_met_own_header_ |= is_first;
    Consider(is_first);
  }
}

void Points::EmbedDirective(clang::SourceLocation, StringRef, bool,
                            clang::OptionalFileEntryRef file,
                            const clang::LexEmbedParametersResult&) {
  NoteEmbedded(file);
}

void Points::HasEmbed(clang::SourceLocation, StringRef, bool, clang::OptionalFileEntryRef file) {
  NoteEmbedded(file);
}

void Points::NoteEmbedded(clang::OptionalFileEntryRef file) {
  has_read_ahead_ |= file && clang_.getSourceManager().isMainFile(file->getFileEntry());
}

// The lexer looks at nothing beyond one of these.
void Points::TakeToken(const clang::Token& token) {
  if (token.isOneOf(clang::tok::semi, clang::tok::l_brace, clang::tok::r_brace) &&
      clang_.getPreprocessor().getCurrentLexer() == lexer_ && lexer_ != nullptr &&
      token.getLocation().getLocWithOffset(1) == lexer_->getSourceLocation())
    Consider(std::exchange(follows_include_, false));
}

void Points::Consider(bool is_landmark) {
  // No prefix from here on stops short of the edit, and to find one lexes the file's top again.
  if (lexer_->getCurrentBufferOffset() > edit_) return;
  const size_t work = Work();
  const bool is_wanted = lexer_->getCurrentBufferOffset() >= wanted_;
  if (is_wanted) wanted_ = SIZE_MAX;
  const size_t enough = is_wanted     ? kWorkBeforeEdit
                        : is_landmark ? kWorkBeforeLandmark
                                      : std::max(kWorkBeforeAnywhere, work / 3);
  if (work - work_at_last_ < enough || has_read_ahead_ || taken_ == kMostOfOneRun) return;
  // The next edit would end it, if that is where the last one was.
  const size_t prefix = Prefix();
  if (prefix > edit_ || prefix == SIZE_MAX) return;
  // The hints that come with an error may be of text further on. So is the search for the end of a
  // conflict that a merge has left.
  const StringRef seen = file_.text().take_front(prefix);
  has_read_ahead_ = clang_.getDiagnostics().hasErrorOccurred() || seen.contains("<<<<<<<") ||
                    seen.contains("\n>>>> ") || seen.contains("\r>>>> ");
  if (has_read_ahead_) return;
  work_at_last_ = work;
  ++taken_;
  pause_(prefix);
}

size_t Points::Work() const {
  const size_t libraries = clang_.getCodeGenOpts().LinkBitcodeFiles.empty() ? 0 : kWorkOfLibraries;
  return libraries + clang_.getASTContext().getAllocator().getBytesAllocated() +
         file_.CountLocations() + lexer_->getCurrentBufferOffset();
}

// A message quotes its whole line. And clang starts by looking whether the file begins a module.
size_t Points::Prefix() const {
  const StringRef text = file_.text();
  clang::Lexer start(clang::SourceLocation(), clang_.getLangOpts(), text.begin(), text.begin(),
                     text.end());
  clang::Token first{};
  start.LexFromRawLexer(first);
  const size_t read = std::max(lexer_->getCurrentBufferOffset(), start.getCurrentBufferOffset());
  const size_t line_end = text.find('\n', read - 1);
  return line_end == StringRef::npos ? SIZE_MAX : line_end + 1;
}

}  // namespace kiln::frontend
