# Each <Name>.g4 is a parser grammar whose tokens come from a hand-written source. It becomes the library
# opc::grammar_<Name>, with the class opc::grammar::<Name> in "grammar/<Name>.h".
file(GLOB grammars CONFIGURE_DEPENDS *.g4)
foreach(grammar IN LISTS grammars)
  cmake_path(GET grammar STEM name)
  set(folder "${OPC_GENERATED_DIR}/parsers/grammar")
  add_custom_command(
    OUTPUT "${folder}/${name}.cpp" "${folder}/${name}.h"
    COMMAND "${ANTLR_EXECUTABLE}" -Dlanguage=Cpp -no-listener -no-visitor -package opc::grammar -o "${folder}"
            "${name}.g4"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    DEPENDS "${grammar}"
    VERBATIM)
  add_library(opc_grammar_${name} STATIC "${folder}/${name}.cpp")
  add_library(opc::grammar_${name} ALIAS opc_grammar_${name})
  target_include_directories(opc_grammar_${name} SYSTEM PUBLIC "$<BUILD_INTERFACE:${OPC_GENERATED_DIR}/parsers>")
  target_include_directories(opc_grammar_${name} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
  target_link_libraries(opc_grammar_${name} PUBLIC ANTLR::Runtime Threads::Threads)
  # ANTLR 4.7 writes u8"" literals where it wants `const char*`, and lambdas that C++20 deprecates.
  target_compile_options(opc_grammar_${name} PRIVATE -fno-char8_t -Wno-deprecated)
endforeach()
