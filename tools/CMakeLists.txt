# Programs for opc's developers.

# See docs/accuracy.md. It is built only on request, and is too slow to use unoptimised.
add_executable(accuracy EXCLUDE_FROM_ALL accuracy/main.cc accuracy/sample.cc accuracy/subjects.cc accuracy/sweep.cc
                                         ../consteval/special.cc)
target_include_directories(accuracy PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(accuracy PRIVATE CLI11::CLI11 MPFR::MPFR)
set_source_files_properties(accuracy/sample.cc accuracy/subjects.cc accuracy/sweep.cc PROPERTIES COMPILE_OPTIONS -O2)
opc_warnings(accuracy)
