// compile_file INPUT OUTPUT: compiles one module of LLVM IR to an object, through Kiln.

#include <kiln/client.h>

#include <fstream>
#include <iostream>
#include <sstream>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: compile_file INPUT OUTPUT\n";
    return 2;
  }
  std::ostringstream module;
  if (!(module << std::ifstream(argv[1], std::ios::binary).rdbuf())) {
    std::cerr << argv[1] << " is empty or cannot be read\n";
    return 1;
  }

  // The target and the options are left to the module and to clang's defaults.
  kiln::v1::CompileRequest request;
  kiln::v1::Input& input = *request.add_inputs();
  input.set_name(argv[1]);
  input.set_data(std::move(module).str());

  const kiln::Client client;
  const auto reply = client.Compile(request, {.timeout = std::chrono::minutes(10)});
  if (!reply.ok()) {
    std::cerr << reply.status().message() << "\n";
    return absl::IsUnavailable(reply.status()) ? 3 : 1;
  }
  for (const kiln::v1::Diagnostic& diagnostic : reply->diagnostics()) {
    std::cerr << diagnostic.message() << "\n";
  }
  if (reply->outcome() != kiln::v1::CompileResponse::COMPILED) return 1;

  if (!(std::ofstream(argv[2], std::ios::binary) << reply->outputs(0).data() << std::flush)) {
    std::cerr << "cannot write " << argv[2] << "\n";
    return 1;
  }
  for (const kiln::v1::FunctionStatistics& function : reply->statistics().functions()) {
    std::cout << function.name() << ": " << function.code_bytes() << " bytes\n";
  }
}
