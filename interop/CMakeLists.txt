opc_layer(interop PRECOMPILED cold
          HOT cpp/lexer.cc cpp/prepare.cc cpp/registrations.cc cpp/scopes.cc cpp/tokens.cc cpp/wave.cc proto/message.cc
              proto/text.cc
          PUBLIC opc::signature
          PRIVATE opc::frontend opc::grammar_ProtoTextParser opc::grammar_SchemaParser Boost::wave Boost::filesystem
                  Boost::thread Utf8::Utf8)
