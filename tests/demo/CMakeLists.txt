limiter_test(demo_test SOURCES demo_test.cc LIBRARIES limiter_demo)
