opc_layer(driver PUBLIC opc::codegen opc::interop opc::lower PRIVATE nlohmann_json::nlohmann_json Utf8::Utf8 XXHash::XXHash opc::runtime)
