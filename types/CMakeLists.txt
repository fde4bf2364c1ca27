opc_layer(types PUBLIC opc::support)
