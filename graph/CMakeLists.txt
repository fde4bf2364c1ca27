opc_layer(graph PUBLIC opc::consteval opc::signature)
