if(TARGET limiter_sim)
  limiter_test(sim_test SOURCES server_test.cc trace_test.cc replay_test.cc
               LIBRARIES limiter_sim)
endif()
