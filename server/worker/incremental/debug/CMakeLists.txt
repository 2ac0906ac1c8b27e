add_library(kiln_debug STATIC
  declarations.cc line_table.cc locations.cc merge.cc sections.cc tree.cc types.cc unit_entries.cc)
target_precompile_headers(kiln_debug PRIVATE
  <absl/status/status.h> <llvm/IR/DebugInfoMetadata.h> <llvm/Object/ELF.h>)
target_link_libraries(kiln_debug PUBLIC kiln_ir_codec kiln_join PRIVATE kiln_options)
