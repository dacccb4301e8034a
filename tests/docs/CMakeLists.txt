# Compiles each ```cpp block of the manual as its own translation unit, and runs
# those that have a main. Errors point at the line in the page.

find_package(CURL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_library(docs_settings INTERFACE)
target_link_libraries(docs_settings INTERFACE
  limiter::limiter limiter::bodies CURL::libcurl PkgConfig::httplib
  $<TARGET_NAME_IF_EXISTS:limiter::client>
  $<TARGET_NAME_IF_EXISTS:limiter::metrics>
  $<TARGET_NAME_IF_EXISTS:limiter::redis>)
# An example may show how to get a value and leave its use to the reader.
target_compile_options(docs_settings INTERFACE -O0 -Wno-unused -Wno-unused-parameter)
add_custom_target(docs_examples)

function(add_example page line code)
  get_filename_component(name ${page} NAME_WE)
  string(MAKE_C_IDENTIFIER docs_${name}_${line} target)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${target}.cc)
  file(WRITE ${source}.new "#line ${line} \"${page}\"\n${code}\n")
  file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  if(code MATCHES "\nint main\\(")
    add_executable(${target} ${source})
    add_test(NAME Docs.${name}:${line} COMMAND ${target})
    set_tests_properties(Docs.${name}:${line} PROPERTIES TIMEOUT 60)
  else()
    add_library(${target} OBJECT ${source})
  endif()
  target_link_libraries(${target} PRIVATE docs_settings)
  add_dependencies(docs_examples ${target})
endfunction()

file(GLOB pages CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page ${pages})
  file(READ ${page} text)
  set(offset 0)
  while(TRUE)
    string(SUBSTRING "${text}" ${offset} -1 rest)
    string(FIND "${rest}" "```cpp\n" fence)
    if(fence EQUAL -1)
      break()
    endif()
    math(EXPR offset "${offset} + ${fence} + 6")

    string(SUBSTRING "${text}" 0 ${offset} before)
    string(REGEX MATCHALL "\n" newlines "${before}\n")
    list(LENGTH newlines line)

    string(SUBSTRING "${text}" ${offset} -1 rest)
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} code)
    add_example(${page} ${line} "${code}")
  endwhile()
endforeach()

# The whole programs. They need a server, so they are only built.
set(programs chat_service fan_out)
if(CURL_VERSION_STRING VERSION_GREATER_EQUAL 7.84)  # For curl_easy_nextheader.
  list(APPEND programs curl_gate)
endif()
if(TARGET limiter::client)
  foreach(program ${programs})
    add_executable(${program} ${PROJECT_SOURCE_DIR}/docs/examples/${program}.cc)
    target_link_libraries(${program} PRIVATE limiter::client CURL::libcurl)
    target_compile_options(${program} PRIVATE -O0)
    add_dependencies(docs_examples ${program})
  endforeach()
endif()
