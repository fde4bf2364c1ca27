opc_layer(ir PRECOMPILED signature PUBLIC opc::consteval opc::signature)
