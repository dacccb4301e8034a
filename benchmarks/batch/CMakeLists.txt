add_executable(batch_table table.cc jobs.cc)
target_compile_definitions(batch_table PRIVATE
  LIMITER_TRACES="${PROJECT_SOURCE_DIR}/tests/traces")
target_link_libraries(batch_table PRIVATE limiter_sim)
