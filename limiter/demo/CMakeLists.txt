find_package(CURL REQUIRED)

add_library(limiter_demo STATIC backoff_client.cc demo.cc view.cc)
target_link_libraries(limiter_demo PUBLIC limiter_sandbox PRIVATE limiter_client CURL::libcurl)
