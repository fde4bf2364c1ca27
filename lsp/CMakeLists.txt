opc_layer(lsp PRECOMPILED cold HOT positions.cc rpc.cc PUBLIC opc::driver PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(server.cc PROPERTIES COMPILE_DEFINITIONS OPC_VERSION="${PROJECT_VERSION}")
