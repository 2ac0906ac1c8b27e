// The least that a client must say to get a word from an HTTP/2 server.
#pragma once

#include <string_view>

namespace kiln {

// The fixed preface, and an empty frame of settings.
inline constexpr std::string_view kHttp2Opening(
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", 33);

}  // namespace kiln
