opc_layer(support PUBLIC fmt::fmt)
