add_library(limiter_sim STATIC
  call.cc meter.cc reply.cc server.cc server_options.cc trace.cc traffic.cc
  workload.cc)
target_link_libraries(limiter_sim PUBLIC limiter)
