limiter_test(estimate_test SOURCES estimator_test.cc media_test.cc text_test.cc)
