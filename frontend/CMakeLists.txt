opc_layer(frontend PUBLIC opc::diagnostics opc::types PRIVATE Utf8::Utf8)
