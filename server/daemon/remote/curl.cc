#include "server/daemon/remote/curl.h"

#include <dlfcn.h>

#include <system_error>

#include "absl/strings/str_cat.h"
#include "proto/common/text.h"

namespace kiln::remote {
namespace {

absl::StatusOr<CurlFunctions> Load() {
  const auto missing = [] {
    return absl::InvalidArgumentError(absl::StrCat(dlerror(), "; install the package libcurl4"));
  };
  void* library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return missing();
  CurlFunctions functions = {};
#define KILN_FIND(name)                                                                       \
  functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, "curl_" #name)); \
  if (functions.name == nullptr) return missing();
  KILN_CURL_FUNCTIONS(KILN_FIND)
#undef KILN_FIND
  if (const CURLcode code = functions.global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
    return absl::InternalError(absl::StrCat("libcurl: ", functions.easy_strerror(code)));
  return functions;
}

const absl::StatusOr<CurlFunctions>& Loaded() {
  static const auto* const loaded = new absl::StatusOr<CurlFunctions>(Load());
  return *loaded;
}

// Debian's libcurl tells that it used a proxy only by the host that its error names.
bool NamesAnother(std::string_view error, const std::string& address) {
  const std::string host = address.substr(0, address.find(':'));
  return !host.starts_with('[') && error.starts_with("Failed to connect to ") &&
         error.find(" to " + host + " port ") == std::string_view::npos;
}

}  // namespace

absl::Status LoadCurl() { return Loaded().status(); }

const CurlFunctions& Curl() { return *Loaded(); }

Transfer::Transfer(const Server& server, const std::string& path)
    : server_(server), handle_(Curl().easy_init()) {
  Set(CURLOPT_URL, (server.origin + path).c_str());
  Set(CURLOPT_ERRORBUFFER, detail_.data());
  Set(CURLOPT_NOSIGNAL, 1L);
  Set(CURLOPT_TCP_KEEPALIVE, 1L);
  Set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(server.patience.count()));
  // Or the end of a transfer would wait for a resolver that hangs.
  Set(CURLOPT_QUICK_EXIT, 1L);
  if (!server.may_use_proxy) Set(CURLOPT_PROXY, "");
  // The system's authorities are both a file and a folder. The file is parsed whole for each
  // connection, while the folder is read as it is needed.
  Set(CURLOPT_CAINFO, server.ca_file.empty() ? nullptr : server.ca_file.c_str());
  if (!server.ca_file.empty()) Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
}

Transfer::~Transfer() {
  Curl().easy_cleanup(handle_);
  Curl().slist_free_all(headers_);
}

void Transfer::AddHeader(const std::string& header) {
  curl_slist* longer = Curl().slist_append(headers_, header.c_str());
  if (longer == nullptr) {
    setup_ = CURLE_OUT_OF_MEMORY;
    return;
  }
  headers_ = longer;
  Set(CURLOPT_HTTPHEADER, headers_);
}

absl::Status Transfer::Explain(CURLcode code) const {
  if (code == CURLE_OK) return absl::OkStatus();
  // The detail may quote the server. In a handshake, that has been told no secret.
  const std::string handshake = ToUtf8(detail_.data());
  const std::string cause = Curl().easy_strerror(code);
  long error = 0;
  Curl().easy_getinfo(handle_, CURLINFO_OS_ERRNO, &error);
  const std::string address = server_.origin.substr(server_.origin.find("//") + 2);
  long tunnel = 0;
  Curl().easy_getinfo(handle_, CURLINFO_HTTP_CONNECTCODE, &tunnel);
  constexpr char kProxyRemedy[] = "; correct https_proxy, or name the store in no_proxy";
  if (tunnel >= 300)
    return absl::UnavailableError(
        absl::StrCat("the proxy answers with HTTP ", tunnel, kProxyRemedy));
  if (code == CURLE_COULDNT_RESOLVE_PROXY ||
      (code == CURLE_COULDNT_CONNECT && server_.may_use_proxy &&
       NamesAnother(detail_.data(), address)))
    return absl::UnavailableError(absl::StrCat("the proxy cannot be reached", kProxyRemedy));
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
      return absl::UnavailableError("the name in " + address +
                                    " is not known; check its spelling, and the resolver");
    case CURLE_COULDNT_CONNECT:
      return absl::UnavailableError(absl::StrCat(
          error != 0 ? std::generic_category().message(static_cast<int>(error)) : cause,
          "; check that the server runs at ", address));
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError(
          "it does not answer; check the server and the way to it, or raise "
          "--shared-cache-timeout");
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return absl::UnavailableError(
          handshake +
          "; the server needs a valid certificate for the name in the URL, from an authority of "
          "the system's or in --shared-cache-ca-file");
    case CURLE_SSL_CONNECT_ERROR:
      return absl::UnavailableError(handshake + "; check that this port speaks TLS");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
      return absl::UnavailableError("its answer is not HTTP; check the URL's scheme and port");
    case CURLE_PARTIAL_FILE:
      return absl::UnavailableError("its answer was cut off; see the server's log");
    default:
      return absl::UnavailableError(absl::StrCat(
          cause, "; check the URL's scheme and port, ",
          server_.has_tls ? "that the server wants no certificate of its clients, " : "",
          "and the server's log"));
  }
}

}  // namespace kiln::remote
