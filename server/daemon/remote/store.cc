#include "server/daemon/remote/store.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/common/status.h"
#include "server/daemon/remote/curl.h"
#include "server/daemon/remote/server.h"

namespace kiln::remote {

// Each is in a file of its own.
OpenedStore OpenHttp(const Settings& settings, const Url& url);
OpenedStore OpenRedis(const Settings& settings, const Url& url);
OpenedStore OpenS3(const Settings& settings, const Url& url);

namespace {

using std::chrono_literals::operator""ms;

struct Kind {
  std::string_view scheme;
  std::string_view form;
  // It must cover a new connection, with its handshake.
  std::chrono::milliseconds usual_timeout;
  OpenedStore (*open)(const Settings&, const Url&);
};

constexpr Kind kKinds[] = {
    {"s3", "BUCKET[/PREFIX]", 3000ms, OpenS3},
    {"https", "[USER@]HOST[:PORT][/PATH]", 3000ms, OpenHttp},
    {"http", "[USER@]HOST[:PORT][/PATH]", 3000ms, OpenHttp},
    {"rediss", "[USER@]HOST[:PORT][/DB]", 1000ms, OpenRedis},
    {"redis", "[USER@]HOST[:PORT][/DB]", 400ms, OpenRedis},
};

std::string FormOf(const Kind& kind) {
  return std::string(kind.scheme).append("://").append(kind.form);
}

}  // namespace

OpenedStore OpenStore(Settings settings) {
  std::vector<std::string> forms;
  for (const Kind& kind : kKinds) {
    forms.push_back(FormOf(kind));
    if (!settings.url.starts_with(std::string(kind.scheme) + "://")) continue;
    ASSIGN_OR_RETURN(const Url url, Url::Parse(settings.url, FormOf(kind)));
    if (settings.timeout.count() == 0) settings.timeout = kind.usual_timeout;
    RETURN_IF_ERROR(LoadCurl());
    return kind.open(settings, url);
  }
  return absl::InvalidArgumentError("write it as one of " + absl::StrJoin(forms, ", "));
}

}  // namespace kiln::remote
