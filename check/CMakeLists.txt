opc_layer(check PRECOMPILED check PUBLIC opc::consteval opc::frontend opc::graph PRIVATE Boost::headers XXHash::XXHash)
opc_embed(opc_check prelude "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/prelude.op")
