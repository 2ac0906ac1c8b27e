// libcurl, which makes every store's connections, and so checks every store's certificate.
//
// It brings some thirty libraries with it, and loading them would slow the start of every private
// daemon. So it is loaded only once a store is named.
#pragma once

#include <curl/curl.h>

#include <array>

#include "server/daemon/remote/server.h"

namespace kiln::remote {

// clang-format off
#define KILN_CURL_FUNCTIONS(F)                                                                \
  F(global_init) F(slist_append) F(slist_free_all)                                            \
  F(easy_init) F(easy_cleanup) F(easy_setopt) F(easy_getinfo) F(easy_strerror)                \
  F(easy_perform) F(easy_send) F(easy_recv)                                                   \
  F(multi_init) F(multi_cleanup) F(multi_setopt) F(multi_add_handle) F(multi_remove_handle)   \
  F(multi_perform) F(multi_poll) F(multi_info_read)
// clang-format on

struct CurlFunctions {
#define KILN_DECLARE(name) decltype(&::curl_##name) name;  // NOLINT(bugprone-macro-parentheses)
  KILN_CURL_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
};

// It must succeed before anything else here is used.
absl::Status LoadCurl();
const CurlFunctions& Curl();

// How often a wait looks whether it should stop.
inline constexpr int kPollMilliseconds = 100;

// One request or connection to a server. It verifies the certificate, and follows no redirect. For
// one thread at a time.
class Transfer {
 public:
  Transfer(const Server& server, const std::string& path);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  template <typename Value>
  void Set(CURLoption option, Value value) {
    if (const CURLcode code = Curl().easy_setopt(handle_, option, value); code != CURLE_OK)
      setup_ = code;
  }
  void AddHeader(const std::string& header);

  CURL* handle() const { return handle_; }
  // A transfer that lacks one of its options, such as an authority, must not be made.
  absl::Status CheckSetUp() const { return Explain(setup_); }
  // A cause and a remedy for one of libcurl's results. Never FAILED_PRECONDITION.
  absl::Status Explain(CURLcode code) const;

 private:
  const Server& server_;
  CURL* const handle_;
  curl_slist* headers_ = nullptr;
  CURLcode setup_ = CURLE_OK;
  std::array<char, CURL_ERROR_SIZE> detail_ = {};
};

}  // namespace kiln::remote
