if(NOT TARGET limiter_sim)
  return()
endif()
set(traces ${PROJECT_SOURCE_DIR}/tests/traces)

limiter_test(sim_test
  SOURCES capacity_test.cc replay_test.cc server_test.cc trace_test.cc
  LIBRARIES limiter_sim)
set_source_files_properties(capacity_test.cc PROPERTIES
  COMPILE_DEFINITIONS LIMITER_TRACES="${traces}")

# Runs `limiter simulate`, whose output must match `expected`.
function(simulate_test name expected)
  add_test(NAME SimulateCommandTest.${name}
           COMMAND limiter_program simulate ${traces}/azure_code.csv ${ARGN})
  set_tests_properties(SimulateCommandTest.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

simulate_test(PlaysEveryStrategy
  "limiter +2000 +0 +0 .*backoff +2000.*static bucket +2000.*halving +2000.*CUBIC +2000")
simulate_test(DrawsAPlot "<svg .*learned limit.*429s.*</svg>"
  --server bare --given 0 --minutes 3 --plot /dev/stdout)
simulate_test(SetsAsideWhatNeverFits "neither served nor lost: [1-9]"
  --tpm 6000 --minutes 30 --no-rivals)
simulate_test(NamesABadValue "share must be from 0 to 0.99, not 2" --neighbour 2)
