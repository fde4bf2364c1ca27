# Finds what opc is built with. If anything is missing, one message names all the packages to install.
set(missing "")
set(from_debian "")
set(from_conda "")

# opc_require(<name> <Debian's packages> <conda-forge's packages> <argument of find_package>...)
macro(opc_require name debian conda)
  find_package(${name} QUIET ${ARGN})
  if(NOT ${name}_FOUND)
    list(APPEND missing ${name})
    string(APPEND from_debian " ${debian}")
    string(APPEND from_conda " ${conda}")
  endif()
endmacro()

opc_require(ANTLR "antlr4 libantlr4-runtime-dev" "antlr antlr-cpp-runtime" COMPONENTS Tool)
opc_require(Boost "libboost-wave1.81-dev libboost-filesystem1.81-dev libboost-thread1.81-dev" libboost-devel
            1.81 CONFIG COMPONENTS filesystem thread wave)
opc_require(CLI11 libcli11-dev cli11)
opc_require(DLPack libdlpack-dev dlpack MODULE)
opc_require(fmt libfmt-dev fmt)
opc_require(MPFR libmpfr-dev mpfr)
opc_require(nlohmann_json nlohmann-json3-dev nlohmann_json)
opc_require(Utf8 libutfcpp-dev utfcpp)
opc_require(XXHash libxxhash-dev xxhash MODULE)
find_package(Threads REQUIRED)

if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "opc cannot be built without ${missing}. Install them in one of these ways:\n"
                      "  on Debian 12: apt install${from_debian}\n"
                      "  from conda-forge: conda install -c conda-forge${from_conda}\n"
                      "  in a checkout: put `./dev in build` before this command")
endif()
