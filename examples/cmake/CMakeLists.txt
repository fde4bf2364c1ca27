# A project that uses opc: an installed one, or with -DOPC_REPOSITORY=URL one that it fetches and builds.
cmake_minimum_required(VERSION 3.25)
project(uses_opc CXX)

set(OPC_REPOSITORY "" CACHE STRING "The git URL of opc")
if(OPC_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(opc GIT_REPOSITORY "${OPC_REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(opc)
else()
  find_package(opc 0.1 REQUIRED COMPONENTS check consteval)
endif()

opc_add_library(squares SOURCES squares.op)
add_executable(call call.cc)
target_link_libraries(call PRIVATE squares)

add_executable(list_ops list_ops.cc)
target_link_libraries(list_ops PRIVATE opc::check)

add_executable(fold fold.cc)
target_link_libraries(fold PRIVATE opc::consteval)
