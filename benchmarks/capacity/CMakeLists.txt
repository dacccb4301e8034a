if(TARGET limiter_sim)
  if(NOT TARGET absl::flags)
    find_package(absl REQUIRED)
  endif()
  add_executable(capacity_table main.cc table.cc)
  target_compile_definitions(capacity_table PRIVATE
    LIMITER_TRACES="${PROJECT_SOURCE_DIR}/tests/traces")
  target_link_libraries(capacity_table PRIVATE limiter_sim absl::flags absl::flags_parse)
endif()
