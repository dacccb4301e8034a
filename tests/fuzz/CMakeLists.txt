option(LIMITER_FUZZ "Link the fuzzers; see scripts/fuzz" OFF)

if(NOT LIMITER_FUZZ)
  # Compiled in every build, so that they keep up with the library.
  add_library(fuzzers OBJECT headers_fuzzer.cc reply_fuzzer.cc request_fuzzer.cc)
  target_link_libraries(fuzzers PRIVATE limiter_bodies)
  target_compile_options(fuzzers PRIVATE -O0)
  return()
endif()

# The parsers alone, which saves instrumenting the rest of the library.
find_package(absl REQUIRED)
find_package(simdjson REQUIRED)
set(root ${PROJECT_SOURCE_DIR}/limiter)
file(GLOB sources CONFIGURE_DEPENDS ${root}/bodies/*.cc ${root}/estimate/*.cc
     ${root}/headers/*.cc)
add_library(parsers STATIC ${sources} ${root}/clock.cc ${root}/cost.cc
            ${root}/limits.cc ${root}/provider.cc ${root}/signal.cc ${root}/text.cc)
target_include_directories(parsers PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(parsers PUBLIC
  $<TARGET_PROPERTY:limiter,LINK_LIBRARIES> simdjson::simdjson)

foreach(name headers reply request)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE parsers -fsanitize=fuzzer)
endforeach()
