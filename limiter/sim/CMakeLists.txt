add_library(limiter_sim STATIC
  call.cc cases.cc contest.cc experiment.cc limiter_client.cc meter.cc pacer.cc
  plot.cc replay.cc reply.cc report.cc rivals.cc score.cc server.cc
  server_options.cc trace.cc traffic.cc workload.cc)
target_link_libraries(limiter_sim PUBLIC limiter)
