# Defines Utf8::Utf8, a library of headers only.
find_path(Utf8_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Utf8 REQUIRED_VARS Utf8_INCLUDE_DIR)
if(Utf8_FOUND AND NOT TARGET Utf8::Utf8)
  add_library(Utf8::Utf8 INTERFACE IMPORTED)
  target_include_directories(Utf8::Utf8 INTERFACE "${Utf8_INCLUDE_DIR}")
endif()
