find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)

add_library(limiter_job STATIC
  backlog.cc destination.cc dry_run.cc estimate.cc file.cc files.cc input.cc json.cc key.cc
  ledger.cc line_reader.cc models.cc output.cc pauses.cc process.cc progress.cc
  result.cc row.cc run.cc runner.cc sharing.cc suspects.cc text.cc url.cc verdict.cc
  watchdog.cc)
target_link_libraries(limiter_job
  PUBLIC limiter_bodies limiter_client
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson
          $<TARGET_NAME_IF_EXISTS:limiter_redis>)
