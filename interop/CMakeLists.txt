find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS filesystem thread wave)
opc_layer(interop PRECOMPILED signature PUBLIC opc::signature
          PRIVATE opc::frontend opc::grammar_ProtoTextParser Boost::wave Boost::filesystem Boost::thread Utf8::Utf8)
