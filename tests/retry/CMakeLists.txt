limiter_test(decision_test SOURCES decision_test.cc)
if(TARGET limiter_bodies)
  limiter_test(retrier_test SOURCES retrier_test.cc LIBRARIES limiter_bodies)
endif()

# Passes if `limiter plan ARGUMENTS` prints a match for `expected`.
function(plan_test name arguments expected)
  separate_arguments(arguments)
  add_test(NAME PlanCommand.${name} COMMAND limiter_program plan ${arguments})
  set_tests_properties(PlanCommand.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

if(TARGET limiter_program)
  plan_test(SaysWhatWouldFit
    "--attempt 2 --base 2 --factor 2 --retries 3 --budget 15"
    "14 s.*20 s.*22 s.*does not fit the budget of 15 s.*would fit: 2 retries")
  plan_test(FindsTheLargestPolicyForABudget
    "--attempt 2 --ttft 800ms --factor 2 --budget 30 --json"
    "\"retries\":3,.*\"fits_budget\":true")
  plan_test(FlagsATotalAboveTheGatewaysTimeout
    "--attempt 30 --retries 1" "above the gateway's timeout of 60 s")
  plan_test(NamesABadValue "--attempt 2 --factor 0.5" "factor must be at least 1")
endif()
