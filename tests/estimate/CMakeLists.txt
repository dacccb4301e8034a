limiter_test(estimate_test
  SOURCES estimator_test.cc media_test.cc request_test.cc text_test.cc
  LIBRARIES limiter_bodies)
add_test(NAME EstimateCommand
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh $<TARGET_FILE:limiter_program>)
