limiter_test(job_test SOURCES input_test.cc output_test.cc run_test.cc steering_test.cc
             LIBRARIES limiter_job limiter_sandbox)
target_compile_definitions(job_test PRIVATE
  LIMITER_PROGRAM="$<TARGET_FILE:limiter_program>")
add_dependencies(job_test limiter_program)
