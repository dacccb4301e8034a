if(TARGET limiter_client AND TARGET limiter_sandbox)
  limiter_benchmark(client_benchmark SOURCES client_benchmark.cc
                    LIBRARIES limiter_client limiter_sandbox)
endif()
