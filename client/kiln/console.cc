#include "client/kiln/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/support/files.h"
#include "proto/common/phase.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

// Zero unless standard error is a terminal that can erase a line.
size_t TerminalColumns() {
  const char* terminal = std::getenv("TERM");
  winsize size = {};
  if (terminal == nullptr || terminal == std::string("dumb") ||
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
    return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string FormatError(const std::string& message) {
  return "kiln: error: " + ForTerminal(message) + "\n";
}

ExitStatus Report(const absl::Status& status) {
  if (!status.ok()) std::fputs(FormatError(std::string(status.message())).c_str(), stderr);
  return ExitStatusOf(status);
}

ExitStatus Print(const std::string& text) { return Report(WriteFile("-", ForTerminal(text))); }

Console::Console(size_t jobs) : jobs_(jobs), columns_(TerminalColumns()) {}

void Console::SetPhase(const std::string& job, v1::Phase phase) {
  const MutexLock lock(mutex_);
  active_[job] = Activity(phase);
  Redraw("");
}

void Console::SetProgress(const std::string& job, const v1::Progress& progress) {
  constexpr uint64_t kWidth = 20;
  const uint64_t filled =
      kWidth * progress.done() / std::max({progress.total(), progress.done(), 1U});
  const MutexLock lock(mutex_);
  active_[job] =
      absl::StrCat("searching [", std::string(filled, '#'), std::string(kWidth - filled, '.'), "] ",
                   progress.done(), "/", progress.total());
  Redraw("");
}

void Console::Finish(const std::string& job, const std::string& text) {
  const MutexLock lock(mutex_);
  active_.erase(job);
  ++finished_;
  Redraw(text);
}

void Console::Redraw(const std::string& text_above) {
  std::string text = text_above;
  if (ShowsProgress()) {
    std::string line = active_.empty() ? "" : absl::StrCat("[", finished_, "/", jobs_, "]");
    for (const auto& [job, activity] : active_) {
      // The name is escaped to ASCII, so that the line's width is known.
      absl::StrAppend(&line, " ", absl::CHexEscape(std::filesystem::path(job).filename().string()),
                      " (", activity, ")");
    }
    text = "\r\x1b[K" + text + line.substr(0, columns_ - 1);
  }
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace kiln
