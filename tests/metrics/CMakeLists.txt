if(TARGET limiter_metrics)
  limiter_test(metrics_test SOURCES collector_test.cc LIBRARIES limiter_metrics)
endif()
