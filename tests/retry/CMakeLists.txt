limiter_test(decision_test SOURCES decision_test.cc)
if(TARGET limiter_bodies)
  limiter_test(retrier_test SOURCES retrier_test.cc LIBRARIES limiter_bodies)
endif()
