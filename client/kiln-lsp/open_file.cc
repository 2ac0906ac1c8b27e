#include "client/kiln-lsp/open_file.h"

namespace kiln::lsp {
namespace {

constexpr std::chrono::milliseconds kFirstRetry{500};
constexpr std::chrono::milliseconds kLongestRetry{10'000};
constexpr size_t kMaxQuestions = 32;

}  // namespace

OpenFile::OpenFile(const std::string& path, bool is_ir, std::shared_ptr<const SourceText> saved,
                   const Settings& settings, const Client& client, Listener listener)
    : path_(path),
      listener_(std::move(listener)),
      analyzer_(path, is_ir, settings, client),
      saved_text_(std::move(saved)),
      thread_(std::bind_front(&OpenFile::Work, this)) {}

OpenFile::~OpenFile() {
  {
    const MutexLock lock(mutex_);
    thread_.request_stop();
    running_.request_stop();
  }
  thread_.join();
  for (Question& question : questions_) question({}, {});
  for (Question& question : assembly_questions_) question({}, {});
}

void OpenFile::Update(Buffers buffers, int64_t version, std::chrono::milliseconds delay) {
  const MutexLock lock(mutex_);
  // Their positions are in the old text, so they are not worth a compile.
  if (buffers_[path_] != buffers[path_]) {
    for (Question& question : std::exchange(assembly_questions_, {})) question({}, {});
  }
  buffers_ = std::move(buffers);
  version_ = version;
  fresh_ = false;
  running_.request_stop();
  Schedule(delay);
}

void OpenFile::MarkSaved(std::shared_ptr<const SourceText> saved) {
  const MutexLock lock(mutex_);
  if (saved != nullptr) saved_text_ = std::move(saved);
  saved_reply_.reset();
  // An analysis that is running is left to finish. Otherwise this picks up what changed on the
  // disk.
  if (!std::exchange(fresh_, false)) return;
  running_.request_stop();
  Schedule({});
}

void OpenFile::Ask(Question question, bool needs_assembly) {
  const MutexLock lock(mutex_);
  if (fresh_ && (!needs_assembly || latest_.for_assembly == nullptr))
    return question(latest_, SavedReply());
  std::vector<Question>& waiting = needs_assembly ? assembly_questions_ : questions_;
  waiting.push_back(std::move(question));
  // An editor keeps asking during a long compile, and wants only its latest answers.
  if (waiting.size() > kMaxQuestions) {
    waiting.front()({}, {});
    waiting.erase(waiting.begin());
  }
  if (fresh_) Schedule({});
}

const v1::CompileResponse& OpenFile::SavedReply() const {
  return saved_reply_ ? *saved_reply_ : v1::CompileResponse::default_instance();
}

void OpenFile::Schedule(std::chrono::milliseconds delay) {
  due_ = Clock::now() + delay;
  rescheduled_.notify_one();
}

void OpenFile::Work(const std::stop_token& closing) {
  std::chrono::milliseconds retry = kFirstRetry;
  MutexLock lock(mutex_);
  while (!closing.stop_requested()) {
    if (const std::optional<Clock::time_point> due = due_; !due || Clock::now() < *due) {
      const auto moved = [&]() KILN_REQUIRES(mutex_) { return due_ != due; };
      due ? rescheduled_.wait_until(lock, closing, *due, moved)
          : rescheduled_.wait(lock, closing, moved);
      continue;
    }
    due_.reset();
    running_ = std::stop_source();
    if (!fresh_ || absl::IsUnavailable(latest_.status)) {
      // Errors go out at once. What has changed is told once the saved text is compiled too.
      if (!AnalyzeLatest() || !AnalyzeSaved()) continue;
      fresh_ = true;
      for (Question& question : std::exchange(questions_, {})) question(latest_, SavedReply());
      listener_.on_fresh();
    }
    if (!assembly_questions_.empty() && !AddAssembly()) continue;
    for (Question& question : std::exchange(assembly_questions_, {}))
      question(latest_, SavedReply());

    const bool away = absl::IsUnavailable(latest_.status);
    if (away) Schedule(retry);
    retry = away ? std::min(2 * retry, kLongestRetry) : kFirstRetry;
  }
}

bool OpenFile::AnalyzeLatest() {
  std::optional<Analysis> analysis = Analyze(Buffers(buffers_));
  if (!analysis) return false;
  latest_ = *std::move(analysis);
  listener_.on_analysis(latest_, SavedReply(), version_);
  return true;
}

bool OpenFile::AnalyzeSaved() {
  if (latest_.reply.outcome() != v1::CompileResponse::COMPILED) return true;
  if (buffers_.size() == 1 && latest_.text->text() == saved_text_->text())
    saved_reply_ = latest_.reply;
  while (!saved_reply_) {
    const auto text = saved_text_;
    const std::optional<Analysis> saved = Analyze({{path_, text}});
    if (!saved) return false;
    if (!saved->status.ok()) break;
    // The file may have been saved again during that compile.
    if (text != saved_text_) continue;
    saved_reply_ = saved->reply;
    listener_.on_analysis(latest_, SavedReply(), version_);
  }
  return true;
}

bool OpenFile::AddAssembly() {
  if (latest_.for_assembly == nullptr) return true;
  Analysis analysis = latest_;
  const std::stop_token stop = running_.get_token();
  mutex_.unlock();
  analyzer_.AddAssembly(analysis, stop);
  mutex_.lock();
  if (stop.stop_requested()) return false;
  latest_ = std::move(analysis);
  return true;
}

std::optional<Analysis> OpenFile::Analyze(const Buffers& buffers) {
  const std::stop_token stop = running_.get_token();
  mutex_.unlock();
  Analysis analysis = analyzer_.Analyze(buffers, stop);
  mutex_.lock();
  if (stop.stop_requested()) return std::nullopt;
  return analysis;
}

}  // namespace kiln::lsp
