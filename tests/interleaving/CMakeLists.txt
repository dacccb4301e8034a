# The ledger's own sources, compiled against the checker's atomics. Relacy
# replaces operator new, so this is a program of its own, without GoogleTest.
find_package(absl REQUIRED)
set(bucket ${PROJECT_SOURCE_DIR}/limiter/bucket)
add_executable(interleaving_test interleaving_test.cc
  ${bucket}/books.cc ${bucket}/bucket.cc ${bucket}/ledger.cc ${bucket}/meter.cc
  ${bucket}/pages.cc ${bucket}/window.cc)
target_include_directories(interleaving_test PRIVATE . ${PROJECT_SOURCE_DIR})
target_link_libraries(interleaving_test PRIVATE absl::int128 absl::status)
# Its threads are fibres, which a fortified longjmp takes for a smashed stack.
target_compile_options(interleaving_test PRIVATE -O1 -U_FORTIFY_SOURCE -fno-sized-deallocation)

add_test(NAME Interleaving.NoOrderOfEventsBreaksTheLedger COMMAND interleaving_test)
add_test(NAME Interleaving.WeakerMemoryOrdersAreCaught COMMAND interleaving_test --relaxed)
set_tests_properties(Interleaving.WeakerMemoryOrdersAreCaught PROPERTIES
  PASS_REGULAR_EXPRESSION "USER ASSERT FAILED|ACCESS TO UNINITIALIZED")
