# What `cpack` makes in the build folder: an archive and, where Debian's tools are, a .deb.
set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CPACK_PACKAGE_FILE_NAME "opc-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The opc project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "compiler for tensor ops")
set(CPACK_PACKAGE_DESCRIPTION "opc checks that an op is legal for every type and target, and then writes
native SIMD kernels, typed stubs and bindings for it.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Kernels are compiled with `c++`, which the other packages of a C++ compiler do not all provide.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ | clang")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, qemu-user")
include(CPack)
