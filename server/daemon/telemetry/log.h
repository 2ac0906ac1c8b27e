// The daemon's log: one line for each event, as text or as a JSON object. Whatever a value holds,
// it can neither end the line nor forge a field. Logging never blocks: if the reader falls behind,
// lines are lost and jobs go on. Thread-safe, once started.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"

namespace kiln {

enum class LogFormat { kText, kJson };

// With an empty `file`, logs to standard error. It takes gRPC's own messages too.
absl::Status StartLog(LogFormat format, const std::filesystem::path& file);

// Writes the lines that are waiting. Nothing may be logged afterwards.
void StopLog();

void LogInfo(const std::string& message);
void LogWarning(const std::string& message);

// A line of named values.
class LogRecord {
 public:
  // As JSON, `kind` is the line's message.
  explicit LogRecord(const char* kind);

  LogRecord& Count(const char* name, uint64_t value);
  LogRecord& Milliseconds(const char* name, double seconds);
  // For Kiln's own words, which need no quotes.
  LogRecord& Word(const char* name, const std::string& value);
  // For anyone else's. A long one is cut short.
  LogRecord& Text(const char* name, const std::string& value);

  void Write() const;

 private:
  LogRecord& Add(const char* name, const std::string& spelled);

  std::string line_;
};

}  // namespace kiln
