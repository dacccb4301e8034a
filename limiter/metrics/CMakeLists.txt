find_package(prometheus-cpp REQUIRED)

limiter_library(limiter_metrics metrics collector.cc families.cc)
target_link_libraries(limiter_metrics PUBLIC limiter prometheus-cpp::core)
