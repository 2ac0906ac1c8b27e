#include "server/daemon/telemetry/log.h"

#include <grpc/support/log.h>
#include <spdlog/async.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "proto/common/text.h"

namespace kiln {
namespace {

// Set once, before any thread starts.
bool is_json = false;

std::string JsonString(const std::string& bytes) {
  std::string json = "\"";
  for (const char c : ToUtf8(bytes)) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&json, "\\u%04x", c);
      continue;
    }
    if (c == '"' || c == '\\') json += '\\';
    json += c;
  }
  return json + '"';
}

void Log(spdlog::level::level_enum level, const std::string& message) {
  spdlog::log(level, "{}",
              is_json ? "\"message\":" + JsonString(message)
                      : absl::StrReplaceAll(ForTerminal(message), {{"\n", "\\n"}}));
}

}  // namespace

absl::Status StartLog(LogFormat format, const std::filesystem::path& file) {
  constexpr size_t kFileBytes = 4 << 20;
  using Factory = spdlog::async_factory_nonblock;
  try {
    spdlog::set_default_logger(
        file.empty() ? spdlog::stderr_logger_mt<Factory>("kilnd")
                     : spdlog::rotating_logger_mt<Factory>("kilnd", file, kFileBytes, 1));
  } catch (const spdlog::spdlog_ex& error) {
    return absl::UnavailableError(error.what());
  }
  is_json = format == LogFormat::kJson;
  spdlog::set_pattern(is_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})"
                              : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                      spdlog::pattern_time_type::utc);
  spdlog::flush_on(spdlog::level::info);
  gpr_set_log_function(
      [](gpr_log_func_args* event) { LogWarning(absl::StrCat("gRPC: ", event->message)); });
  // gRPC's threads can outlive the logger.
  std::atexit([] { gpr_set_log_function(nullptr); });
  return absl::OkStatus();
}

void StopLog() { spdlog::details::registry::instance().set_tp(nullptr); }

void LogInfo(const std::string& message) { Log(spdlog::level::info, message); }

void LogWarning(const std::string& message) { Log(spdlog::level::warn, message); }

LogRecord::LogRecord(const char* kind) {
  if (is_json) line_ = "\"message\":" + JsonString(kind);
}

LogRecord& LogRecord::Count(const char* name, uint64_t value) {
  return Add(name, absl::StrCat(value));
}

LogRecord& LogRecord::Milliseconds(const char* name, double seconds) {
  return Add(name, absl::StrFormat("%.1f", seconds * 1e3));
}

LogRecord& LogRecord::Word(const char* name, const std::string& value) {
  return Add(name, is_json ? JsonString(value) : value);
}

LogRecord& LogRecord::Text(const char* name, const std::string& value) {
  constexpr size_t kMaxBytes = 300;
  const std::string text = Abbreviate(value, kMaxBytes);
  return Add(name,
             is_json ? JsonString(text) : absl::StrCat("\"", absl::Utf8SafeCHexEscape(text), "\""));
}

LogRecord& LogRecord::Add(const char* name, const std::string& spelled) {
  if (is_json) {
    absl::StrAppend(&line_, ",\"", name, "\":", spelled);
  } else {
    absl::StrAppend(&line_, line_.empty() ? "" : " ", name, "=", spelled);
  }
  return *this;
}

void LogRecord::Write() const { spdlog::info("{}", line_); }

}  // namespace kiln
