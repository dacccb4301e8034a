limiter_test(retry_test SOURCES decision_test.cc)
