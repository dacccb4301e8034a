find_package(nlohmann_json REQUIRED)
add_compile_definitions(LIMITER_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

limiter_test(bodies_test SOURCES reply_test.cc request_test.cc
             LIBRARIES limiter_bodies nlohmann_json::nlohmann_json)

# The same replies, through the scanner that processors without SSE2 get.
set(scanner ${PROJECT_SOURCE_DIR}/limiter/bodies/reply_scanner.cc)
set_source_files_properties(${scanner} PROPERTIES COMPILE_OPTIONS -U__SSE2__)
limiter_test(bodies_portable_test PREFIX Portable. SOURCES reply_test.cc ${scanner}
             LIBRARIES limiter_bodies nlohmann_json::nlohmann_json)
