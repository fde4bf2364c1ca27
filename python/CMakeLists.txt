# The Python package. Installed, its folder is also the prefix of the program: opc/bin/opc.
# The build tree has the same layout in links, so that PYTHONPATH=build/python imports the sources as they are edited.
set(package "${CMAKE_CURRENT_BINARY_DIR}/opc")
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/opc" opc/*.py opc/*.pyi opc/py.typed)
file(MAKE_DIRECTORY "${package}/bin")
file(CREATE_LINK "${PROJECT_BINARY_DIR}/opc" "${package}/bin/opc" SYMBOLIC)
foreach(source IN LISTS sources)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/opc/${source}" "${package}/${source}" SYMBOLIC)
  install(FILES "opc/${source}" DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
install(FILES _opc_command.py DESTINATION .. COMPONENT python EXCLUDE_FROM_ALL)
add_subdirectory(native)
