# What an operator gets beside the programs, and the Debian packages: one for each component.

if(KILN_TUNE)
  add_subdirectory(tuning)
endif()

install(DIRECTORY haproxy kubernetes monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/kiln)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kiln)
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kiln)
install(FILES ../LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kiln RENAME copyright)

# This writes outside the prefix, so a plain `cmake --install` leaves it out.
set(service COMPONENT service EXCLUDE_FROM_ALL)
install(FILES systemd/kilnd.conf DESTINATION /etc/kiln ${service})
install(FILES systemd/kilnd.service DESTINATION lib/systemd/system ${service})
install(FILES systemd/kiln.sysusers DESTINATION lib/sysusers.d RENAME kiln.conf ${service})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME kiln)
set(CPACK_PACKAGE_CONTACT "The Kiln maintainers" CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "LLVM's optimiser and back end as a service")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL programs service dev)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME kiln)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The daemon, its clients and the manual.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
# kilnd loads libcurl only for a shared cache, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS "libcurl4 (>= 7.87), ca-certificates")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SUGGESTS "clang-22, lld-22")

set(CPACK_DEBIAN_SERVICE_PACKAGE_NAME kiln-service)
set(CPACK_DEBIAN_SERVICE_DESCRIPTION "The systemd unit, its user and its configuration file.")
set(CPACK_DEBIAN_SERVICE_PACKAGE_DEPENDS "kiln (= ${PROJECT_VERSION}), systemd")
file(GLOB CPACK_DEBIAN_SERVICE_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/*)

set(CPACK_DEBIAN_DEV_PACKAGE_NAME kiln-dev)
set(CPACK_DEBIAN_DEV_DESCRIPTION "The C++ client library, and the API's .proto files.")
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
  "kiln (= ${PROJECT_VERSION}), libabsl-dev, libc-ares-dev, libgrpc++-dev, libprotobuf-dev, \
libre2-dev, libssl-dev, pkg-config, zlib1g-dev")

include(CPack)
