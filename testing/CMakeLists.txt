opc_layer(testing PRECOMPILED signature PUBLIC opc::toolchain PRIVATE opc::runtime)
