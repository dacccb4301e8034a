# 7.80 can tell a request that never left from one that may have.
find_package(CURL 7.80 REQUIRED)

limiter_library(limiter_client client
  client.cc dispatcher.cc endpoint.cc exchange.cc mailbox.cc multi.cc transfer.cc)
target_link_libraries(limiter_client PUBLIC limiter_bodies PRIVATE CURL::libcurl)
