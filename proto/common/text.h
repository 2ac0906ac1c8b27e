// Turns bytes and quantities into text that is safe to send and to show.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kiln {

// Writes each byte that is not part of valid UTF-8 as \xNN. One such byte in a proto `string`
// makes the whole message unreadable.
std::string ToUtf8(std::string_view bytes);

// ToUtf8 of at most `max_bytes`, with "..." in place of the rest.
std::string Abbreviate(std::string_view bytes, size_t max_bytes);

// Writes control characters other than newline and tab as \xNN, so that a terminal shows them.
std::string ForTerminal(std::string_view text);

// Without the byte order mark with which some editors begin UTF-8.
std::string_view WithoutByteOrderMark(std::string_view text);

// "4 GiB", "1.5 MiB", "12 B".
std::string FormatBytes(uint64_t bytes);

}  // namespace kiln
