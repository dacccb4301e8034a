limiter_test(retry_test SOURCES decision_test.cc retrier_test.cc LIBRARIES limiter_bodies)
