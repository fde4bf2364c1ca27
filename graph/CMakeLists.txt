opc_layer(graph PRECOMPILED signature PUBLIC opc::consteval opc::signature)
