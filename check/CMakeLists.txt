opc_layer(check PUBLIC opc::consteval opc::frontend opc::signature PRIVATE Boost::headers)
