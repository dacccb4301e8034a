cmake_minimum_required(VERSION 3.21)
project(limiter VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Client-side rate limiting for LLM API calls")

# As a subproject only the core library is built, which needs Abseil alone.
option(LIMITER_BUILD_BODIES "limiter::bodies; needs simdjson" ${PROJECT_IS_TOP_LEVEL})
option(LIMITER_BUILD_CLIENT "limiter::client; needs libcurl too" ${LIMITER_BUILD_BODIES})
option(LIMITER_BUILD_PROGRAM "The limiter program" ${LIMITER_BUILD_CLIENT})
option(LIMITER_BUILD_TESTS "The tests" ${PROJECT_IS_TOP_LEVEL})
option(LIMITER_BUILD_BENCHMARKS "The benchmarks" OFF)
option(LIMITER_INSTALL "Install rules" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_compile_options(-Wall -Wextra -Wshadow)
endif()

include(GNUInstallDirs)
add_subdirectory(limiter)

if(LIMITER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(LIMITER_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
