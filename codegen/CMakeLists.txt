opc_layer(codegen PUBLIC opc::ir PRIVATE opc::runtime Utf8::Utf8)
