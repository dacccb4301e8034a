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

file(GLOB sources CONFIGURE_DEPENDS *.cc bucket/*.cc queue/*.cc feedback/*.cc
     headers/*.cc core/*.cc batch/*.cc pools/*.cc retry/*.cc estimate/*.cc)
limiter_library(limiter limiter ${sources})
target_link_libraries(limiter PUBLIC
  absl::any_invocable absl::btree absl::flat_hash_map absl::flat_hash_set
  absl::function_ref absl::hash absl::inlined_vector absl::random_bit_gen_ref
  absl::random_random absl::span absl::status absl::statusor absl::str_format
  absl::strings absl::time Threads::Threads)

if(LIMITER_BUILD_BODIES)
  find_package(simdjson REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS bodies/*.cc)
  limiter_library(limiter_bodies bodies ${sources})
  target_link_libraries(limiter_bodies PUBLIC limiter PRIVATE simdjson::simdjson)
endif()

foreach(part client redis metrics)
  string(TOUPPER ${part} option)
  if(LIMITER_BUILD_${option} AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

foreach(part sim sandbox demo job cli)
  if(LIMITER_BUILD_PROGRAM AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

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
