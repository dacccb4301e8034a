limiter_test(core_test SOURCES
  admission_test.cc feedback_test.cc property_test.cc queue_test.cc stress_test.cc)
limiter_test(allocation_test SOURCES allocation_test.cc)
