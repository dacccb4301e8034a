find_package(benchmark REQUIRED)

function(limiter_benchmark name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE limiter benchmark::benchmark_main ${arg_LIBRARIES})
endfunction()

foreach(part admission batch capacity client estimate pools reading redis)
  add_subdirectory(${part})
endforeach()
