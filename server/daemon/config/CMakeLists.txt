find_package(CLI11 REQUIRED)
add_library(kiln_config STATIC
  config_file.cc flags.cc resources.cc secrets.cc setting_values.cc settings.cc)
target_link_libraries(kiln_config PUBLIC kiln_access kiln_ulimits PRIVATE CLI11::CLI11)
