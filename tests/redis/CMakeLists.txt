if(NOT TARGET limiter_redis)
  return()
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

add_executable(redis_test_holder holder.cc)
target_link_libraries(redis_test_holder PRIVATE limiter_redis)

limiter_test(redis_test SOURCES connection_test.cc member_test.cc run_test.cc server.cc
             LIBRARIES limiter_redis limiter_sandbox PkgConfig::hiredis)
add_dependencies(redis_test redis_test_holder limiter_program)
target_compile_definitions(redis_test PRIVATE
  LIMITER_PROGRAM="$<TARGET_FILE:limiter_program>"
  HOLDER="$<TARGET_FILE:redis_test_holder>"
  STORED_V1="${CMAKE_CURRENT_SOURCE_DIR}/stored_v1.txt")
