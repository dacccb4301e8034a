if(TARGET limiter_bodies)
  find_package(simdjson REQUIRED)
  limiter_benchmark(reading_benchmark SOURCES reading_benchmark.cc
                    LIBRARIES limiter_bodies simdjson::simdjson)
endif()
