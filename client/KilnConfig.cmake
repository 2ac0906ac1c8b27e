# find_package(Kiln) gives Kiln::client. The package's other targets are its private parts.
include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)
if(NOT TARGET PkgConfig::KilnDependencies)
  pkg_check_modules(KilnDependencies REQUIRED QUIET IMPORTED_TARGET
    grpc++ protobuf libcrypto libssl absl_statusor absl_str_format absl_strings)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/KilnTargets.cmake)
