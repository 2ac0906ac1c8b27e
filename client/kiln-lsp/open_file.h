// Keeps the analysis of one file that is open in the editor up to date, on a thread of its own.
//
// A change cancels the compile that is running, and starts another once the text has been still for
// a moment. While the service is away, the compile is tried again from time to time. Thread-safe.
#pragma once

#include <condition_variable>
#include <functional>
#include <optional>
#include <thread>

#include "client/kiln-lsp/analysis.h"
#include "llvm/ADT/FunctionExtras.h"
#include "proto/common/mutex.h"

namespace kiln::lsp {

class OpenFile {
 public:
  // All callbacks run under the file's lock, so they must not call it. `saved` is the reply for the
  // text as it was last saved, and is empty if there is none.
  struct Listener {
    // `version` is the editor's number for the text.
    std::function<void(const Analysis&, const v1::CompileResponse& saved, int64_t version)>
        on_analysis;
    // There are new answers for those who ask.
    std::function<void()> on_fresh;
  };
  using Question = llvm::unique_function<void(const Analysis&, const v1::CompileResponse& saved)>;

  // It starts at the first Update. `saved` is the text on the disk.
  OpenFile(const std::string& path, bool is_ir, std::shared_ptr<const SourceText> saved,
           const Settings& settings, const Client& client, Listener listener);
  // Answers the questions that are left with an empty analysis.
  ~OpenFile();

  // `buffers` holds this file's text, and that of any unsaved header.
  void Update(Buffers buffers, int64_t version, std::chrono::milliseconds delay);
  // Changes are now counted from `saved`, with the headers as they are on the disk. Null keeps the
  // saved text, for when only a header was saved.
  void MarkSaved(std::shared_ptr<const SourceText> saved);

  // Answers once the analysis is of the latest text, which may be at once. The assembly of a
  // large file is compiled only for a question that needs it.
  void Ask(Question question, bool needs_assembly);

 private:
  using Clock = std::chrono::steady_clock;

  void Work(const std::stop_token& closing);
  // These four release the lock while they compile, and fail if that was cancelled.
  bool AnalyzeLatest() KILN_REQUIRES(mutex_);
  bool AnalyzeSaved() KILN_REQUIRES(mutex_);
  bool AddAssembly() KILN_REQUIRES(mutex_);
  std::optional<Analysis> Analyze(const Buffers& buffers) KILN_REQUIRES(mutex_);
  const v1::CompileResponse& SavedReply() const KILN_REQUIRES(mutex_);
  void Schedule(std::chrono::milliseconds delay) KILN_REQUIRES(mutex_);

  const std::string path_;
  const Listener listener_;
  // For the thread alone.
  Analyzer analyzer_;

  Mutex mutex_;
  std::condition_variable_any rescheduled_;
  Buffers buffers_ KILN_GUARDED_BY(mutex_);
  int64_t version_ KILN_GUARDED_BY(mutex_) = 0;
  std::shared_ptr<const SourceText> saved_text_ KILN_GUARDED_BY(mutex_);
  std::optional<Clock::time_point> due_ KILN_GUARDED_BY(mutex_);
  std::stop_source running_ KILN_GUARDED_BY(mutex_);
  bool fresh_ KILN_GUARDED_BY(mutex_) = false;
  Analysis latest_ KILN_GUARDED_BY(mutex_);
  // Empty until the saved text has been compiled.
  std::optional<v1::CompileResponse> saved_reply_ KILN_GUARDED_BY(mutex_);
  std::vector<Question> questions_ KILN_GUARDED_BY(mutex_);
  std::vector<Question> assembly_questions_ KILN_GUARDED_BY(mutex_);

  std::jthread thread_;
};

}  // namespace kiln::lsp
