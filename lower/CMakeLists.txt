opc_layer(lower PUBLIC opc::check opc::ir)
