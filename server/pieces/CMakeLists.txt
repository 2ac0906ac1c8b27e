add_library(kiln_pieces STATIC
  decode_body.cc decode_metadata.cc decode_values.cc decoder.cc
  encode_body.cc encode_metadata.cc encode_values.cc encoder.cc)
target_precompile_headers(kiln_pieces PRIVATE
  <llvm/IR/DebugInfoMetadata.h> <llvm/IR/Instructions.h> <llvm/IR/Module.h>)
target_link_libraries(kiln_pieces PUBLIC kiln_base kiln_llvm_headers PRIVATE kiln_options)
