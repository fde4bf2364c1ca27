opc_layer(driver PRECOMPILED signature PUBLIC opc::codegen opc::interop opc::lower
          PRIVATE nlohmann_json::nlohmann_json Utf8::Utf8 XXHash::XXHash opc::runtime)
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
set_property(SOURCE process.cc PROPERTY COMPILE_DEFINITIONS OPC_COMPILER_FOLDER="${compiler_folder}")
set_property(SOURCE toolchain.cc PROPERTY COMPILE_DEFINITIONS OPC_VERSION="${PROJECT_VERSION}")
