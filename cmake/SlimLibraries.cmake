# Runs as a wheel is installed, and makes the shared libraries in `folder` smaller.
cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
file(GLOB libraries "$ENV{DESTDIR}${folder}/*.so*")
foreach(library IN LISTS libraries)
  # A wheel has no links, and would hold a library once for each of its names. The loader asks for the link's.
  if(IS_SYMLINK "${library}")
    file(REAL_PATH "${library}" real)
    file(RENAME "${real}" "${library}")
  endif()
  # CMake strips only what it has built, and conda-forge's libstdc++ has 20 MB of debugging information.
  if(CMAKE_INSTALL_DO_STRIP AND EXISTS "${library}")
    execute_process(COMMAND "${strip}" "${library}" COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
