find_package(nlohmann_json REQUIRED)
limiter_test(bodies_test SOURCES reply_test.cc request_test.cc
             LIBRARIES limiter_bodies nlohmann_json::nlohmann_json)
target_compile_definitions(bodies_test PRIVATE
  LIMITER_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
