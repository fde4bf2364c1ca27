opc_layer(check PRECOMPILED check PUBLIC opc::consteval opc::frontend opc::graph PRIVATE Boost::headers)
