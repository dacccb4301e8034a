set(traces ${PROJECT_SOURCE_DIR}/tests/traces)

limiter_test(sim_test
  SOURCES capacity_test.cc replay_test.cc server_test.cc trace_test.cc
  LIBRARIES limiter_sim)
set_source_files_properties(capacity_test.cc PROPERTIES
  COMPILE_DEFINITIONS LIMITER_TRACES="${traces}")
