// A new folder that is this process's alone, and goes with all that is in it.
#pragma once

#include <string>

namespace kiln::cc {

class ScratchFolder {
 public:
  // From now on, a signal that ends the program removes the folder first. This is for a program
  // that has one folder at a time, on its main thread. Without it, any thread may have one.
  static void RemoveOnInterrupt();

  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  // Empty if it could not be made.
  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace kiln::cc
