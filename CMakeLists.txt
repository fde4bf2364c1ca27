cmake_minimum_required(VERSION 3.25)
project(opc VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(OPC_BUILD_TESTS "Build the tests and tools" ${PROJECT_IS_TOP_LEVEL})
option(OPC_INSTALL "Make the rules that install and package opc" ${PROJECT_IS_TOP_LEVEL})
option(OPC_LIBFUZZER "Link the fuzz targets with libFuzzer, as the fuzz preset does" OFF)
option(OPC_WERROR "Treat warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(Layers)
include(OpcAddLibrary)
include(Dependencies)
include(Precompile)

# A project that includes this one builds only the layers that it uses.
set(on_demand "")
if(NOT PROJECT_IS_TOP_LEVEL AND NOT OPC_INSTALL)
  set(on_demand EXCLUDE_FROM_ALL)
endif()

# Each layer uses only those before it.
foreach(layer support diagnostics grammar types consteval frontend signature graph check ir autodiff lower schedule
              runtime backend bindings interop tensors toolchain testing driver lsp cli)
  add_subdirectory(${layer} ${on_demand})
endforeach()

if(OPC_INSTALL)
  include(Install)
  add_subdirectory(python)
  if(PROJECT_IS_TOP_LEVEL)
    include(Packages)
  endif()
endif()

if(OPC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tools)
  add_subdirectory(fuzz)
endif()
