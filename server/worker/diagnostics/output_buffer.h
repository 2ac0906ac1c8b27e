// Outputs in memory, under the job's output limit.
//
// Ten lines of IR can describe a terabyte of data, and LLVM's writers cannot be told to stop. So
// the limit is checked on every write, and passing it ends the process.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <utility>

#include "kiln/v1/response.pb.h"
#include "llvm/Support/raw_ostream.h"

namespace kiln {

class OutputBudget {
 public:
  // `on_exhausted` must not return.
  OutputBudget(uint64_t bytes, std::function<void()> on_exhausted)
      : left_(bytes), on_exhausted_(std::move(on_exhausted)) {}

  void Spend(uint64_t bytes) {
    if (bytes > left_) on_exhausted_();
    left_ -= bytes;
  }
  void Refund(uint64_t bytes) { left_ += bytes; }

 private:
  uint64_t left_;
  std::function<void()> on_exhausted_;
};

class OutputBuffer final : public llvm::raw_pwrite_stream {
 public:
  explicit OutputBuffer(OutputBudget& budget)
      : llvm::raw_pwrite_stream(/*Unbuffered=*/true), budget_(budget) {}

  llvm::StringRef bytes() const { return bytes_; }

  void MoveTo(v1::CompileResponse& response, v1::Output::Kind kind) {
    v1::Output& output = *response.add_outputs();
    output.set_kind(kind);
    output.set_data(std::exchange(bytes_, {}));
  }

 private:
  void write_impl(const char* data, size_t size) override {
    budget_.Spend(size);
    bytes_.append(data, size);
  }
  void pwrite_impl(const char* data, size_t size, uint64_t offset) override {
    std::memcpy(bytes_.data() + offset, data, size);
  }
  uint64_t current_pos() const override { return bytes_.size(); }

  OutputBudget& budget_;
  std::string bytes_;
};

}  // namespace kiln
