limiter_test(batch_test
  SOURCES batch_test.cc ${PROJECT_SOURCE_DIR}/benchmarks/batch/jobs.cc
  LIBRARIES limiter_sim)
target_compile_definitions(batch_test PRIVATE
  LIMITER_TRACES="${PROJECT_SOURCE_DIR}/tests/traces")
