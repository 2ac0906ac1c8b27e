add_library(kiln_ir_codec STATIC
  decode_body.cc decode_debug.cc decode_metadata.cc decode_values.cc decoder.cc
  encode_body.cc encode_debug.cc encode_metadata.cc encode_values.cc encoder.cc outline.cc)
target_precompile_headers(kiln_ir_codec PRIVATE
  <llvm/IR/DebugInfoMetadata.h> <llvm/IR/Instructions.h> <llvm/IR/Module.h>)
target_link_libraries(kiln_ir_codec PUBLIC kiln_base kiln_llvm_headers PRIVATE kiln_options)
