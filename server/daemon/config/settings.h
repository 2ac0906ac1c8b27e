// Turns kilnd's settings, from wherever they came, into a daemon's options: fills in the defaults
// that depend on the machine, reads the files that they name, and refuses what cannot work.
#pragma once

#include "server/daemon/config/daemon_options.h"

namespace kiln {

// The settings that do not go into DaemonOptions as they are given. A zero is worked out from the
// machine.
struct GivenSettings {
  std::string config;
  bool check = false;
  std::string listen;
  std::string metrics_listen;
  std::string log_format = "text";
  std::string token_file;
  std::string share_units;
  std::string share_records;

  uint32_t workers = 0;
  uint64_t memory = 0;
  uint64_t job_memory = 0;
  std::chrono::nanoseconds job_timeout = std::chrono::minutes(10);
  uint64_t max_input = 0;
  uint64_t max_output = 0;
  uint32_t queue_jobs = 512;
  uint64_t queue_bytes = 0;
  uint32_t max_connections = 4096;

  std::string cache_folder;
  bool no_cache = false;
  std::string shared_cache;
  std::string shared_cache_key_file;
  std::string shared_cache_password_file;
  std::string shared_cache_token_file;
  std::string shared_cache_ca_file;
  bool shared_cache_read_only = false;
  bool shared_cache_allow_insecure = false;
  std::chrono::nanoseconds shared_cache_timeout{};
};

absl::Status MakeOptions(const GivenSettings& given, DaemonOptions& options);

// For --check: what would stop a start, or leave the daemon of no use, as far as that can be told
// while another daemon has the ports.
absl::Status CheckFitToStart(const DaemonOptions& options);

}  // namespace kiln
