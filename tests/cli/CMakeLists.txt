if(NOT TARGET limiter_program)
  return()
endif()

find_package(nlohmann_json REQUIRED)
limiter_test(explain_test SOURCES explain_test.cc LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(explain_test PRIVATE
  LIMITER_PROGRAM="$<TARGET_FILE:limiter_program>"
  LIMITER_REPLIES="${PROJECT_SOURCE_DIR}/tests/bodies/data/replies.jsonl")
add_dependencies(explain_test limiter_program)
