opc_layer(consteval PUBLIC opc::types PRIVATE Boost::headers fmt::fmt MPFR::MPFR Utf8::Utf8)
target_compile_definitions(opc_consteval PRIVATE BOOST_MP_STANDALONE)  # leaves Boost.Math out
