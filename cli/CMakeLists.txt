set(sources main.cc arguments.cc choices.cc completion.cc)
add_executable(opc ${sources} allocation.cc)
set_target_properties(opc PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_definitions(opc PRIVATE OPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(opc PRIVATE opc::driver opc::lsp CLI11::CLI11)
opc_warnings(opc)
opc_use_precompiled(opc cold ${sources})
add_executable(opc::opc ALIAS opc)

# Of a template's copies the linker keeps the first, so the optimised layers stand before the cold ones.
foreach(layer diagnostics consteval frontend check tensors testing)
  target_link_options(opc PRIVATE $<TARGET_OBJECTS:opc_${layer}>)
endforeach()
target_link_options(opc PRIVATE "$<FILTER:$<TARGET_OBJECTS:opc_lsp>,INCLUDE,/rpc[.]cc>")  # for JSON's parser
