find_package(Threads REQUIRED)
if(NOT TARGET absl::status)
  find_package(absl REQUIRED)
endif()

# Declares limiter::NAME, a library that users link.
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
    install(TARGETS ${target} EXPORT limiter)
  endif()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cc bucket/*.cc queue/*.cc feedback/*.cc
     headers/*.cc core/*.cc batch/*.cc retry/*.cc estimate/*.cc)
limiter_library(limiter limiter ${sources})
target_link_libraries(limiter PUBLIC
  absl::any_invocable absl::btree absl::flat_hash_map absl::flat_hash_set
  absl::function_ref absl::hash absl::inlined_vector absl::random_bit_gen_ref
  absl::random_random absl::span absl::status absl::statusor absl::str_format
  absl::strings absl::time Threads::Threads)

if(LIMITER_BUILD_BODIES AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/bodies)
  find_package(simdjson REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS bodies/*.cc)
  limiter_library(limiter_bodies bodies ${sources})
  target_link_libraries(limiter_bodies PUBLIC limiter PRIVATE simdjson::simdjson)
endif()

foreach(part client sim sandbox job cli)
  if(LIMITER_BUILD_PROGRAM AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
