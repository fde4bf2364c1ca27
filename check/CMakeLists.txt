opc_layer(check PRECOMPILED check PUBLIC opc::consteval opc::frontend opc::signature PRIVATE Boost::headers)
