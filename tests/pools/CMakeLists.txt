limiter_test(pools_test SOURCES pools_test.cc)
