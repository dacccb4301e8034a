find_package(Threads REQUIRED)
if(NOT TARGET absl::status)
  find_package(absl REQUIRED)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/limiter)

# Declares limiter::NAME, a library that users link and a component of the
# installed package. limiter-config.cmake finds each component's dependencies.
function(limiter_library target name)
  add_library(${target} ${ARGN})
  add_library(limiter::${name} ALIAS ${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH $ORIGIN)
  if(LIMITER_INSTALL)
    install(TARGETS ${target} EXPORT ${name}-targets)
    install(EXPORT ${name}-targets NAMESPACE limiter:: DESTINATION ${package_dir})
  endif()
endfunction()

limiter_library(limiter limiter
  clock.cc cost.cc limiter.cc limits.cc manual_clock.cc options.cc permit.cc provider.cc
  refusal.cc signal.cc text.cc
  bucket/books.cc bucket/bucket.cc bucket/ledger.cc bucket/meter.cc bucket/pages.cc
  bucket/tariff.cc bucket/window.cc
  queue/wait_queue.cc
  feedback/breaker.cc feedback/capacity.cc feedback/header_limits.cc feedback/history.cc
  feedback/mirror.cc feedback/neighbours.cc feedback/ramp.cc feedback/rate_belief.cc
  feedback/rate_finder.cc feedback/rate_fit.cc feedback/refill.cc feedback/replay.cc
  headers/error.cc headers/limit_headers.cc headers/pattern.cc headers/prose.cc
  headers/reader.cc headers/retry_after.cc headers/times.cc
  core/core.cc core/fast_path.cc core/replies.cc core/sharing.cc core/thread_state.cc
  core/waiting.cc
  batch/batcher.cc batch/merge.cc batch/mix.cc batch/packer.cc batch/plan.cc
  batch/set_aside.cc batch/ticket.cc
  pools/key.cc pools/name.cc pools/pool.cc pools/pools.cc pools/tenant.cc
  retry/attempt.cc retry/decision.cc retry/event_log.cc retry/loop.cc retry/outcome.cc
  retry/plan.cc retry/policy.cc retry/retrier.cc
  estimate/calibration.cc estimate/estimator.cc estimate/media.cc estimate/model.cc
  estimate/prefix_cache.cc estimate/prompt.cc estimate/text.cc)
target_link_libraries(limiter PUBLIC
  absl::any_invocable absl::btree absl::flat_hash_map absl::flat_hash_set
  absl::function_ref absl::hash absl::inlined_vector absl::random_bit_gen_ref
  absl::random_random absl::span absl::status absl::statusor absl::str_format
  absl::strings absl::time Threads::Threads)

if(LIMITER_BUILD_BODIES)
  find_package(simdjson REQUIRED)
  limiter_library(limiter_bodies bodies
    bodies/reply.cc bodies/reply_facts.cc bodies/reply_framing.cc bodies/reply_model.cc
    bodies/reply_saved.cc bodies/reply_scanner.cc bodies/reply_usage.cc bodies/request.cc
    bodies/request_json.cc bodies/request_media.cc bodies/request_names.cc
    bodies/request_prompt.cc bodies/request_tools.cc)
  target_link_libraries(limiter_bodies PUBLIC limiter PRIVATE simdjson::simdjson)
endif()

foreach(part client redis metrics)
  string(TOUPPER ${part} option)
  if(LIMITER_BUILD_${option})
    add_subdirectory(${part})
  endif()
endforeach()

if(LIMITER_BUILD_PROGRAM)
  foreach(part sim sandbox demo job cli)
    add_subdirectory(${part})
  endforeach()
endif()

if(LIMITER_INSTALL)
  # Headers go with their library; the program's own are not installed.
  set(left_out "cli|demo|job|sandbox|sim")
  foreach(part bodies client metrics redis)
    if(NOT TARGET limiter_${part})
      string(APPEND left_out "|${part}")
    endif()
  endforeach()
  install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/limiter
          FILES_MATCHING PATTERN *.h REGEX "/(${left_out})$" EXCLUDE)

  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(limiter-config-version.cmake
                                   COMPATIBILITY SameMinorVersion)
  install(FILES limiter-config.cmake
                ${CMAKE_CURRENT_BINARY_DIR}/limiter-config-version.cmake
          DESTINATION ${package_dir})
endif()
