find_package(GTest REQUIRED)
include(GoogleTest)

# One test program, whose tests' names may get a PREFIX.
# Test code is not optimised: that would take longer than running it.
function(limiter_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" PREFIX "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE limiter GTest::gmock_main ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       TEST_PREFIX "${arg_PREFIX}" PROPERTIES TIMEOUT 300)
endfunction()

foreach(part batch bodies cli client core demo docs estimate fuzz headers
             interleaving job metrics package pools redis retry sandbox sim)
  add_subdirectory(${part})
endforeach()
