opc_layer(consteval PUBLIC opc::types PRIVATE Boost::headers MPFR::MPFR)
