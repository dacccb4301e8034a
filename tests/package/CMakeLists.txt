# Builds and runs the project in consumer/ in each way that users get the library.

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)

function(consumer_test name)
  add_test(NAME Package.${name} COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer ${CMAKE_CURRENT_BINARY_DIR}/${name}
    --build-generator ${CMAKE_GENERATOR} --build-noclean
    --build-options -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} -Dabsl_DIR=${absl_DIR} ${ARGN}
    --test-command consumer)
  set_tests_properties(Package.${name} PROPERTIES TIMEOUT 1200)
endfunction()

foreach(package CURL PkgConfig prometheus-cpp simdjson)
  list(APPEND abseil_alone -DCMAKE_DISABLE_FIND_PACKAGE_${package}=ON)
endforeach()

consumer_test(SubprojectNeedsAbseilAloneAndNoExceptions ${abseil_alone}
  -DLIMITER_SOURCE=${PROJECT_SOURCE_DIR} "-DCMAKE_CXX_FLAGS=-fno-exceptions")
# The longest test: start it first.
set_tests_properties(Package.SubprojectNeedsAbseilAloneAndNoExceptions PROPERTIES COST 1000)

if(NOT LIMITER_INSTALL)
  return()
endif()

foreach(part bodies client metrics redis)
  if(TARGET limiter::${part})
    string(APPEND components " ${part}")
  endif()
endforeach()
set(installed -DCMAKE_PREFIX_PATH=${prefix} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")

add_test(NAME Package.Installs
         COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME Package.InstalledProgramRuns
         COMMAND ${prefix}/${CMAKE_INSTALL_BINDIR}/limiter --version)
consumer_test(InstalledCoreNeedsAbseilAlone ${installed} ${abseil_alone})
consumer_test(ComponentsFindTheirDependencies ${installed} "-DCOMPONENTS=${components}")
consumer_test(MissingDependencyIsNamed ${installed} ${abseil_alone} -DCOMPONENTS=bodies)

set_tests_properties(Package.MissingDependencyIsNamed PROPERTIES
  PASS_REGULAR_EXPRESSION "limiter::bodies needs simdjson")
set_tests_properties(Package.Installs PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(
  Package.InstalledProgramRuns Package.InstalledCoreNeedsAbseilAlone
  Package.ComponentsFindTheirDependencies Package.MissingDependencyIsNamed
  PROPERTIES FIXTURES_REQUIRED installed)
