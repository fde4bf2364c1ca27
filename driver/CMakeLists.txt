opc_layer(driver PRECOMPILED cold PUBLIC opc::interop opc::lower opc::toolchain
          PRIVATE nlohmann_json::nlohmann_json opc::runtime opc::schedule opc::testing)
