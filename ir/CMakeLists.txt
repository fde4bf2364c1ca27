opc_layer(ir PUBLIC opc::consteval opc::signature)
