opc_layer(codegen PRECOMPILED signature PUBLIC opc::ir PRIVATE opc::runtime Utf8::Utf8)
