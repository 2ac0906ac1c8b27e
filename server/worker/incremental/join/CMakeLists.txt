add_library(kiln_join STATIC
  finalize_symbols.cc join.cc joined_object.cc unwind_table.cc)
target_link_libraries(kiln_join PUBLIC kiln_targets)
