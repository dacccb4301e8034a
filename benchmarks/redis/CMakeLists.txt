if(NOT TARGET limiter_redis)
  return()
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

limiter_benchmark(redis_benchmark
  SOURCES redis_benchmark.cc ${PROJECT_SOURCE_DIR}/tests/redis/server.cc
  LIBRARIES limiter_redis PkgConfig::hiredis)
