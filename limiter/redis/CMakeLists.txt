find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sync.lua)
file(READ sync.lua script)
file(CONFIGURE OUTPUT sync_lua.inc CONTENT "R\"lua(@script@)lua\"\n" @ONLY)

limiter_library(limiter_redis redis
  connection.cc drift.cc fallback.cc link.cc member.cc messages.cc pace.cc
  shared_breaker.cc url.cc wire.cc)
target_include_directories(limiter_redis PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(limiter_redis INTERFACE LIMITER_HAS_REDIS)
target_link_libraries(limiter_redis PUBLIC limiter PRIVATE PkgConfig::hiredis)
