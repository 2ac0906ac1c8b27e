// What the stores that speak HTTP share. A value is a GET or a PUT of its key under one path, and
// several are under way at once. Not every server takes DELETE, so a removal puts an empty value.
#pragma once

#include "server/daemon/remote/curl.h"

namespace kiln::remote {

class WebStore : public Store {
 public:
  // An answer that is no success. Its body may repeat the request's headers, so no error quotes it.
  struct Failure {
    long code = 0;
    std::string_view body;
    bool is_write = false;
  };

  // `path` ends in a slash.
  WebStore(const Settings& settings, Server server, std::string path)
      : Store(settings), server_(std::move(server)), path_(std::move(path)) {}

  std::unique_ptr<Connection> Connect(std::stop_token stop) const final;

 protected:
  // Adds the credentials to a request with this body.
  virtual void Authorise(Transfer& transfer, std::string_view body) const = 0;
  // NOT_FOUND for a key that has no value.
  virtual absl::Status Explain(const Failure& failure) const;

 private:
  class WebConnection;

  const Server server_;
  const std::string path_;
};

}  // namespace kiln::remote
