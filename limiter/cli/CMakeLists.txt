find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(limiter_program
  command.cc demo_command.cc estimate_command.cc explain_command.cc explanation.cc
  main.cc plan_command.cc retry_after_command.cc run_command.cc sandbox_command.cc
  sim_flags.cc simulate_command.cc)
set_target_properties(limiter_program PROPERTIES
  OUTPUT_NAME limiter
  INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
target_compile_definitions(limiter_program PRIVATE LIMITER_VERSION="${PROJECT_VERSION}")
target_link_libraries(limiter_program PRIVATE
  limiter_client limiter_demo limiter_job limiter_sandbox limiter_sim
  CLI11::CLI11 nlohmann_json::nlohmann_json)
# Parsing flags needs no speed, and optimising CLI11 doubles the build time.
target_compile_options(limiter_program PRIVATE -O0)
target_precompile_headers(limiter_program PRIVATE <CLI/CLI.hpp>)
if(LIMITER_INSTALL)
  install(TARGETS limiter_program)
endif()
