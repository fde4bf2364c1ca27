# See docs/fuzzing.md. Each targets/<name>.cc becomes the program fuzz_<name>. Without libFuzzer it only replays files.
add_library(opc_fuzz OBJECT conversion.cc harness.cc)
target_link_libraries(opc_fuzz PUBLIC opc::driver)
target_link_options(opc_fuzz PUBLIC LINKER:--wrap=fopen)  # see harness.cc
opc_warnings(opc_fuzz)
if(OPC_LIBFUZZER)
  target_link_options(opc_fuzz PUBLIC -fsanitize=fuzzer)
else()
  target_sources(opc_fuzz PRIVATE replay.cc)
  target_compile_options(opc_fuzz PUBLIC -O0)  # they spend their time in the libraries, or being compiled
endif()

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS targets/*.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} "${source}")
  target_link_libraries(fuzz_${name} PRIVATE opc_fuzz)
  opc_warnings(fuzz_${name})
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_link_libraries(fuzz_lsp PRIVATE opc::lsp nlohmann_json::nlohmann_json)
