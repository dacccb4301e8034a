find_package(nlohmann_json REQUIRED)
limiter_test(cli_test SOURCES commands_test.cc LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(cli_test PRIVATE
  LIMITER_PROGRAM="$<TARGET_FILE:limiter_program>"
  LIMITER_TRACE="${PROJECT_SOURCE_DIR}/tests/traces/azure_code.csv"
  LIMITER_REPLIES="${PROJECT_SOURCE_DIR}/tests/bodies/data/replies.jsonl")
add_dependencies(cli_test limiter_program)
