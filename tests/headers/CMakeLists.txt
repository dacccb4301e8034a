limiter_test(headers_test SOURCES reader_test.cc retry_after_test.cc)
