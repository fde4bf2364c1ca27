opc_layer(frontend PUBLIC opc::diagnostics opc::types PRIVATE opc::grammar_OpParser Utf8::Utf8)
