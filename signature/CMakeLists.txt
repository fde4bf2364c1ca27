opc_layer(signature PUBLIC opc::diagnostics opc::types PRIVATE Utf8::Utf8)
