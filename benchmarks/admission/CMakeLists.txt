limiter_benchmark(admission_benchmark SOURCES admission_benchmark.cc queue_benchmark.cc)

# Only its headers are used.
find_path(FOLLY_INCLUDE_DIR folly/TokenBucket.h)
if(FOLLY_INCLUDE_DIR)
  # After the system's, as the same prefix may hold other versions of those.
  target_compile_options(admission_benchmark PRIVATE -idirafter ${FOLLY_INCLUDE_DIR})
  target_compile_definitions(admission_benchmark PRIVATE LIMITER_HAVE_FOLLY NDEBUG)
endif()
