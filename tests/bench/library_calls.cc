// library_calls MODULE COUNT fresh|cached|numbered: compiles a module COUNT times, one call after
// another on one client, and prints the seconds that each call took. A numbered module ends in a
// comment that makes each call another request.

#include <iostream>

#include "client/support/files.h"
#include "kiln/client.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  kiln::v1::CompileRequest request;
  const std::string module = kiln::ReadFile(argv[1]).value();
  request.add_inputs()->set_data(module);
  request.set_no_cache(argv[3] == std::string("fresh"));

  const kiln::Client client;
  for (int left = std::stoi(argv[2]); left > 0; --left) {
    if (argv[3] == std::string("numbered"))
      request.mutable_inputs(0)->set_data(module + "; " + std::to_string(left - 1));
    const auto start = std::chrono::steady_clock::now();
    if (client.Compile(request).value().outcome() != kiln::v1::CompileResponse::COMPILED) return 1;
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
              << "\n";
  }
}
