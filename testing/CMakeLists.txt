opc_layer(testing PRECOMPILED signature PUBLIC opc::lower opc::toolchain PRIVATE opc::runtime Boost::headers)
