find_package(GTest REQUIRED)
include(GoogleTest)

# One test program.
# Test code is not optimised: that would take longer than running it.
function(limiter_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE limiter GTest::gmock_main ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 300)
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(part ${part} DIRECTORY)
  add_subdirectory(${part})
endforeach()
