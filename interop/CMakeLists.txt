opc_layer(interop PUBLIC opc::consteval opc::signature)
