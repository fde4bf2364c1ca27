# What `cmake --install` copies. The copy can be moved, and needs neither this folder nor the build's environment.
# The wheel is such a copy without the component `libraries`, and with the component `python`.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(OPC_PACKAGE_DIR "${CMAKE_INSTALL_LIBDIR}/cmake/opc")
set(OPC_BUNDLE_DIR "${CMAKE_INSTALL_LIBDIR}/opc")

# The program, with each shared library that is not the system's.
install(TARGETS opc EXPORT opc-program RUNTIME_DEPENDENCY_SET bundled)
install(EXPORT opc-program NAMESPACE opc:: DESTINATION "${OPC_PACKAGE_DIR}")
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT CMAKE_CROSSCOMPILING)
  # conda-forge's Boost.Wave is linked to Boost.Regex and ICU, which are 41 MB, but calls neither.
  set(unused libboost_regex libicu)
  list(TRANSFORM unused PREPEND "^" OUTPUT_VARIABLE left_out)
  install(RUNTIME_DEPENDENCY_SET bundled PRE_EXCLUDE_REGEXES ${left_out} POST_EXCLUDE_REGEXES "^(/usr)?/lib(32|64)?/"
          LIBRARY DESTINATION "${OPC_BUNDLE_DIR}")
  file(RELATIVE_PATH bundle "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/opc")
  # The built program has that path first, and installing cuts off the rest. CMake's own way would keep the path that
  # conda's compiler adds, and pad the built program's with empty entries, which stand for the current folder.
  set_target_properties(opc PROPERTIES INSTALL_RPATH "$ORIGIN/${bundle}" INSTALL_RPATH_USE_LINK_PATH ON
                                       BUILD_WITH_INSTALL_RPATH ON)
  install(CODE "cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${CMAKE_INSTALL_BINDIR}]] opc OUTPUT_VARIABLE program)
    file(RPATH_SET FILE \"\$ENV{DESTDIR}\${program}\" NEW_RPATH [[$ORIGIN/${bundle}]])")

  add_executable(opc_drop_needed tools/drop_needed.cc)
  target_link_libraries(opc_drop_needed PRIVATE opc::support)
  opc_warnings(opc_drop_needed)
  add_dependencies(opc opc_drop_needed)
  list(JOIN unused " " unused)
  install(CODE "cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${OPC_BUNDLE_DIR}]] OUTPUT_VARIABLE folder)
    file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${folder}\")
    execute_process(COMMAND [[$<TARGET_FILE:opc_drop_needed>]] \"\$ENV{DESTDIR}\${program}\"
                            \"\$ENV{DESTDIR}\${folder}\" ${unused} COMMAND_ERROR_IS_FATAL ANY)")
endif()

# Adds a layer to an export set, with the layers under it that are in none yet.
function(opc_install_layer layer set)
  set(target opc_${layer})
  get_target_property(installed ${target} EXPORT_NAME)
  if(installed)
    return()
  endif()
  # Whoever links to an archive does not need the libraries of headers that it was compiled with.
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  list(FILTER links EXCLUDE REGEX "LINK_ONLY:(Boost::headers|nlohmann_json::|Utf8::|XXHash::)")
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${layer} INTERFACE_LINK_LIBRARIES "${links}")
  install(TARGETS ${target} EXPORT ${set} ARCHIVE DESTINATION "${OPC_BUNDLE_DIR}" COMPONENT libraries
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/opc")
  if(IS_DIRECTORY "${PROJECT_SOURCE_DIR}/${layer}")
    install(DIRECTORY "${PROJECT_SOURCE_DIR}/${layer}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/opc" COMPONENT libraries
            FILES_MATCHING PATTERN *.h PATTERN *.def PATTERN catalogue EXCLUDE)
  endif()
  string(REGEX MATCHALL "opc::[A-Za-z_]+" lower_layers "${links}")
  list(TRANSFORM lower_layers REPLACE "^opc::" "")
  foreach(lower IN LISTS lower_layers)
    opc_install_layer(${lower} ${set})
  endforeach()
endfunction()

foreach(component consteval check)
  opc_install_layer(${component} opc-${component})
  install(EXPORT opc-${component} NAMESPACE opc:: DESTINATION "${OPC_PACKAGE_DIR}" COMPONENT libraries)
endforeach()
install(DIRECTORY "${OPC_GENERATED_DIR}/diagnostics" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/opc" COMPONENT libraries)

configure_file(cmake/opcConfig.cmake.in package/opcConfig.cmake @ONLY)
# A project for any target can run the program.
write_basic_package_version_file(package/opcConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES cmake/OpcAddLibrary.cmake "${PROJECT_BINARY_DIR}/package/opcConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/opcConfigVersion.cmake" DESTINATION "${OPC_PACKAGE_DIR}")
install(FILES cmake/FindANTLR.cmake cmake/FindMPFR.cmake DESTINATION "${OPC_PACKAGE_DIR}/modules" COMPONENT libraries)

install(FILES check/prelude.op DESTINATION "${CMAKE_INSTALL_DATADIR}/opc")
install(DIRECTORY editors DESTINATION "${CMAKE_INSTALL_DATADIR}/opc" PATTERN node_modules EXCLUDE
        PATTERN package-lock.json EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples licences TYPE DOC PATTERN __pycache__ EXCLUDE)

install(CODE "set(folder [[${OPC_BUNDLE_DIR}]])
  set(strip [[${CMAKE_STRIP}]])
  include([[${CMAKE_CURRENT_LIST_DIR}/SlimLibraries.cmake]])" COMPONENT python EXCLUDE_FROM_ALL)
