#include "server/daemon/remote/web_store.h"

#include <list>
#include <optional>

#include "absl/strings/str_cat.h"
#include "proto/common/status.h"

namespace kiln::remote {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kRequestsAtOnce = 16;
constexpr long kLeastBytesASecond = 1024;
constexpr long kTooLarge = 413;

// S3 fails a request now and then when all is well, and expects it again. A read is awaited, so it
// is repeated at once. A write is repeated after a pause, which doubles.
constexpr int kRepeatsOfRead = 1;
constexpr int kRepeatsOfWrite = 5;
constexpr std::chrono::milliseconds kFirstPause{100};

struct Request {
  size_t index = 0;
  std::string_view key;
  // None for a GET.
  std::optional<std::string_view> body = std::nullopt;
  int repeats = 0;
};

// A request that is under way.
struct Exchange {
  Exchange(CURLM* multi, const Server& server, const std::string& path, const Request& request)
      : multi(multi), request(request), transfer(server, path + std::string(request.key)) {
    transfer.Set(CURLOPT_USERAGENT, "kiln");
    transfer.Set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    transfer.Set(CURLOPT_WRITEFUNCTION, &Exchange::Take);
    transfer.Set(CURLOPT_WRITEDATA, this);
    if (!request.body) {
      transfer.Set(CURLOPT_TIMEOUT_MS, static_cast<long>(server.patience.count()));
      return;
    }
    transfer.Set(CURLOPT_LOW_SPEED_LIMIT, kLeastBytesASecond);
    transfer.Set(
        CURLOPT_LOW_SPEED_TIME,
        static_cast<long>(std::chrono::ceil<std::chrono::seconds>(server.patience).count()));
    transfer.Set(CURLOPT_CUSTOMREQUEST, "PUT");
    transfer.Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given above.
    transfer.Set(CURLOPT_POSTFIELDS, request.body->data());
    transfer.AddHeader("Content-Type: application/octet-stream");
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { Curl().multi_remove_handle(multi, transfer.handle()); }

  // To take less than was given ends the transfer, with CURLE_WRITE_ERROR.
  static size_t Take(char* bytes, size_t /*one*/, size_t size, void* exchange) {
    std::string& answer = static_cast<Exchange*>(exchange)->answer;
    size = std::min(size, kMaxValueBytes - answer.size());
    answer.append(bytes, size);
    return size;
  }

  CURLM* const multi;
  const Request request;
  Transfer transfer;
  std::string answer;
};

}  // namespace

class WebStore::WebConnection final : public Connection {
 public:
  WebConnection(const WebStore& store, std::stop_token stop)
      : store_(store), stop_(std::move(stop)), multi_(Curl().multi_init(), Curl().multi_cleanup) {
    Curl().multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(kRequestsAtOnce));
  }

  absl::Status Get(std::span<const std::string> keys, const OnValue& on_value) override {
    std::list<Request> requests;
    for (const std::string& key : keys) requests.push_back({.index = requests.size(), .key = key});
    return Run(std::move(requests), [&](Exchange& done, long code) -> absl::StatusOr<bool> {
      if (code == 200 || code == 204)
        return done.answer.empty() || on_value(done.request.index, std::move(done.answer));
      absl::Status status = store_.Explain({.code = code, .body = done.answer});
      if (absl::IsNotFound(status)) return true;
      return status;
    });
  }

  absl::StatusOr<std::vector<size_t>> Put(std::span<const Write> writes) override {
    std::list<Request> requests;
    for (const auto& [key, value] : writes)
      requests.push_back({.index = requests.size(), .key = key, .body = value});
    std::vector<size_t> too_large;
    RETURN_IF_ERROR(
        Run(std::move(requests), [&](Exchange& done, long code) -> absl::StatusOr<bool> {
          if (code == kTooLarge) too_large.push_back(done.request.index);
          if (code == kTooLarge || code / 100 == 2) return true;
          return store_.Explain({.code = code, .body = done.answer, .is_write = true});
        }));
    return too_large;
  }

 private:
  // Takes an answer and its status code, and says whether to go on.
  using OnAnswer = std::function<absl::StatusOr<bool>(Exchange&, long)>;

  absl::Status Run(std::list<Request> waiting, const OnAnswer& on_answer) {
    std::list<Exchange> running;
    Clock::time_point resume;
    while (!waiting.empty() || !running.empty()) {
      for (; !waiting.empty() && running.size() < kRequestsAtOnce && Clock::now() >= resume;
           waiting.pop_front())
        RETURN_IF_ERROR(Start(
            running.emplace_back(multi_.get(), store_.server_, store_.path_, waiting.front())));
      ASSIGN_OR_RETURN(const CURLMsg* ended, Poll());
      if (ended == nullptr) continue;
      const auto done = std::ranges::find(running, ended->easy_handle,
                                          [](const Exchange& e) { return e.transfer.handle(); });
      const absl::StatusOr<bool> go_on = Finish(*done, ended->data.result, on_answer);
      if (const Request& request = done->request;
          absl::IsUnavailable(go_on.status()) &&
          request.repeats < (request.body ? kRepeatsOfWrite : kRepeatsOfRead)) {
        if (request.body)
          resume = std::max(resume, Clock::now() + kFirstPause * (1 << request.repeats));
        ++waiting.emplace_front(request).repeats;
      } else if (!go_on.value_or(false)) {
        return go_on.status();
      }
      running.erase(done);
    }
    return absl::OkStatus();
  }

  absl::Status Start(Exchange& exchange) {
    store_.Authorise(exchange.transfer, exchange.request.body.value_or(""));
    RETURN_IF_ERROR(exchange.transfer.CheckSetUp());
    if (Curl().multi_add_handle(multi_.get(), exchange.transfer.handle()) == CURLM_OK)
      return absl::OkStatus();
    return exchange.transfer.Explain(CURLE_OUT_OF_MEMORY);
  }

  // Gives an exchange that has ended, or waits a moment and gives null.
  absl::StatusOr<const CURLMsg*> Poll() {
    int count = 0;
    if (!stop_.stop_requested() && Curl().multi_perform(multi_.get(), &count) == CURLM_OK) {
      const CURLMsg* ended = Curl().multi_info_read(multi_.get(), &count);
      if (ended != nullptr ||
          Curl().multi_poll(multi_.get(), nullptr, 0, kPollMilliseconds, nullptr) == CURLM_OK)
        return ended;
    }
    return absl::CancelledError("the request was abandoned");
  }

  static absl::StatusOr<bool> Finish(Exchange& done, CURLcode result, const OnAnswer& on_answer) {
    long code = 0;
    Curl().easy_getinfo(done.transfer.handle(), CURLINFO_RESPONSE_CODE, &code);
    // A server that refuses an upload may hang up on the rest of it.
    if (result != CURLE_WRITE_ERROR && code < 400) RETURN_IF_ERROR(done.transfer.Explain(result));
    return on_answer(done, code);
  }

  const WebStore& store_;
  const std::stop_token stop_;
  // It keeps the connections open between calls.
  const std::unique_ptr<CURLM, decltype(CurlFunctions::multi_cleanup)> multi_;
};

std::unique_ptr<Connection> WebStore::Connect(std::stop_token stop) const {
  return std::make_unique<WebConnection>(*this, std::move(stop));
}

absl::Status WebStore::Explain(const Failure& failure) const {
  const auto says = [&](const char* meaning) {
    return absl::StrCat("it answers with HTTP ", failure.code, meaning);
  };
  const long code = failure.code;
  if (!failure.is_write && (code == 404 || code == 410)) return absl::NotFoundError("");
  if (code / 100 == 3)
    return absl::UnavailableError(
        says(", a redirect, which is never followed; give the final URL"));
  if (code == 401 || (code == 403 && !failure.is_write)) {
    return absl::UnauthenticatedError(
        says(", refusing the credentials; correct the URL's user and --shared-cache-password-file, "
             "or --shared-cache-token-file"));
  }
  if (code == 429 || code == 503)
    return absl::UnavailableError(says(", so it is throttling or overloaded; raise its limits"));
  if (code == 507) return absl::FailedPreconditionError(says(", so it is full; make room"));
  if (failure.is_write && (code == 403 || code == 404 || code == 405)) {
    return absl::FailedPreconditionError(
        says("; let these credentials PUT under this path, or say --shared-cache-read-only"));
  }
  return absl::UnavailableError(says("; check the URL's scheme and path, and the server's log"));
}

}  // namespace kiln::remote
