// Puts a record's questions to the system. kiln-frontend uses it when clang asks, and kiln-cc to
// see whether the answers still stand.
#pragma once

#include <sys/stat.h>

#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "client/driver/record.pb.h"

namespace kiln::cc {

// Both leave the digest empty.
FileAnswer AnswerOf(std::string_view path, const struct stat& status);
FileAnswer LookAt(const std::string& path);

// Its error, or its type and size.
bool HaveSameShape(const FileAnswer& a, const FileAnswer& b);
// And it is the same file, with the same times.
bool HaveSameStamp(const FileAnswer& a, const FileAnswer& b);

// The digest of an open file's bytes, or "" if they cannot be read. Its offset does not move.
// `inspect` is shown the bytes.
std::string DigestOfFile(int fd, const std::function<void(std::string_view)>& inspect);
// The same for the file at a path.
std::string DigestAt(
    const std::string& path,
    const std::function<void(std::string_view)>& inspect = [](std::string_view) {});

// Ignores the fact's own answer.
std::string AnswerTo(const Fact& fact);

// As clang spells it, which is by $PWD if that is right.
std::string WorkingFolder();

// The start of an ELF file, which holds its build id. Empty for any other file.
std::string HeadOfProgram(const std::string& path);
// Of one of Kiln's programs. Tuning changes the rest of its head, and not what it does.
std::string BuildIdOf(const std::string& path);

std::string Hash(std::string_view bytes);

inline bool Contains(std::string_view bytes, std::string_view part) {
  return memmem(bytes.data(), bytes.size(), part.data(), part.size()) != nullptr;
}

}  // namespace kiln::cc
