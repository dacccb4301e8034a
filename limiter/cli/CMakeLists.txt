find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
file(GLOB commands CONFIGURE_DEPENDS *_command.cc)
set(list "")
foreach(file ${commands})
  file(STRINGS ${file} line REGEX "^void Add[A-Za-z]+Command\\(")
  string(REGEX MATCH "Add[A-Za-z]+Command" name "${line}")
  string(APPEND list "void ${name}(CLI::App&); ${name}(app);\n")
endforeach()
file(CONFIGURE OUTPUT commands.inc CONTENT "${list}")

add_executable(limiter_program ${sources})
set_target_properties(limiter_program PROPERTIES
  OUTPUT_NAME limiter
  INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
target_include_directories(limiter_program PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(limiter_program PRIVATE LIMITER_VERSION="${PROJECT_VERSION}")
target_link_libraries(limiter_program PRIVATE
  limiter CLI11::CLI11 nlohmann_json::nlohmann_json
  $<TARGET_NAME_IF_EXISTS:limiter_bodies> $<TARGET_NAME_IF_EXISTS:limiter_client>
  $<TARGET_NAME_IF_EXISTS:limiter_sim> $<TARGET_NAME_IF_EXISTS:limiter_sandbox>
  limiter_demo $<TARGET_NAME_IF_EXISTS:limiter_job>)
# Parsing flags needs no speed, and optimising CLI11 doubles the build time.
target_compile_options(limiter_program PRIVATE -O0)
target_precompile_headers(limiter_program PRIVATE <CLI/CLI.hpp>)
if(LIMITER_INSTALL)
  install(TARGETS limiter_program)
endif()
