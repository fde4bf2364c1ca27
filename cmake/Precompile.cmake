# Headers that are parsed once, rather than for each source. A layer's sources begin with one such set.
#
# target_precompile_headers would name the compiled header on the command line. ccache then hashes that file, which
# differs from one checkout to the next, and clang-tidy cannot read it. Here the command names only the text, by a
# relative path. GCC finds <name>.h.gch beside it, and every other tool reads the text.

# opc_precompile(<name> <header>...): the set "precompiled/<name>.h".
function(opc_precompile name)
  set(header "${OPC_GENERATED_DIR}/precompiled/${name}.h")
  list(JOIN ARGN ">\n#include <" includes)
  file(CONFIGURE OUTPUT "${header}" CONTENT "#include <${includes}>\n")
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  # GCC ignores a header that was compiled with other options than the source, so CMake compiles it like a source.
  set(compiled opc_compiled_${name})
  add_library(${compiled} OBJECT EXCLUDE_FROM_ALL "${header}")
  set_source_files_properties("${header}" PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -xc++-header)
  target_include_directories(${compiled} PRIVATE "${PROJECT_SOURCE_DIR}" "${OPC_GENERATED_DIR}")
  target_link_libraries(${compiled} PRIVATE Boost::headers fmt::fmt)
  opc_warnings(${compiled})
  add_custom_command(
    OUTPUT "${header}.gch"
    COMMAND "${CMAKE_COMMAND}" -E create_hardlink "$<TARGET_OBJECTS:${compiled}>" "${header}.gch"
    DEPENDS ${compiled} "$<TARGET_OBJECTS:${compiled}>"
    VERBATIM)
  add_custom_target(opc_precompiled_${name} DEPENDS "${header}.gch")
endfunction()

# opc_use_precompiled(<target> <name>): the sources that the target has so far begin with that set.
function(opc_use_precompiled target name)
  get_target_property(sources ${target} SOURCES)
  set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -include precompiled/${name}.h)
  if(TARGET opc_precompiled_${name})
    add_dependencies(${target} opc_precompiled_${name})
    set_property(SOURCE ${sources} APPEND PROPERTY OBJECT_DEPENDS "${OPC_GENERATED_DIR}/precompiled/${name}.h.gch")
    # ccache's depend mode trusts GCC's list of the files that it read, which by default lacks the precompiled ones.
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -fpch-deps)
  endif()
endfunction()

# A set takes as long to compile as two sources, and a change to one of its headers rebuilds all that use it.
block()
  set(common algorithm array bit charconv cmath cstdint deque filesystem functional map memory optional set span string
             string_view unordered_map unordered_set utility variant vector fmt/format.h fmt/ranges.h)
  opc_precompile(common ${common})
  opc_precompile(signature ${common} diagnostics/diagnostic.h signature/signature.h)
  opc_precompile(check ${common} check/symbols.h)
endblock()
