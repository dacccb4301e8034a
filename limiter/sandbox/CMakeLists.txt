find_package(PkgConfig REQUIRED)
pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent libevent_pthreads)
find_package(simdjson REQUIRED)

add_library(limiter_sandbox STATIC
  answers.cc call.cc errors.cc events.cc http_server.cc options.cc requests.cc
  sandbox.cc service.cc stats.cc text.cc)
target_link_libraries(limiter_sandbox
  PUBLIC limiter_sim
  PRIVATE PkgConfig::libevent simdjson::simdjson)
