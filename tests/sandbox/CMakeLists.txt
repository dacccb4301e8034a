find_package(CURL REQUIRED)
find_package(nlohmann_json REQUIRED)

limiter_test(sandbox_test
  SOURCES sandbox_test.cc service_test.cc
  LIBRARIES limiter_sandbox limiter_bodies CURL::libcurl nlohmann_json::nlohmann_json)
