opc_layer(signature PUBLIC opc::diagnostics opc::types)
