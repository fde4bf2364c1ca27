# find_package(opc) gives the program opc::opc and the function opc_add_library.
include("${CMAKE_CURRENT_LIST_DIR}/opcTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/OpcAddLibrary.cmake")
