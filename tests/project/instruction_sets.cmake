# Tests of the kernels on processors other than this one, and under flags other than weft::dispatch's.

if("avx512" IN_LIST weft_isas)
  foreach(isa IN LISTS weft_isas)
    add_test(NAME symbols-${isa}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa} -DOBJECT=$<TARGET_OBJECTS:weft-${isa}>
                     -P ${CMAKE_CURRENT_LIST_DIR}/symbols.cmake)
  endforeach()

  find_program(WEFT_QEMU qemu-x86_64)
  if(WEFT_QEMU AND WEFT_BUILD_EXAMPLES)
    set(processors Nehalem Haswell)
    set(their_isas sse2 avx2)
    foreach(cpu isa IN ZIP_LISTS processors their_isas)
      set(emulate ${WEFT_QEMU} -cpu ${cpu})
      add_test(NAME ${cpu}-verify COMMAND ${emulate} $<TARGET_FILE:weft-cli> verify ${PROJECT_SOURCE_DIR}/models/mlp)
      set_tests_properties(${cpu}-verify PROPERTIES PASS_REGULAR_EXPRESSION "cpu: matmul[^ ]*${isa} .*reference:.*ok +probabilities"
                                                    FAIL_REGULAR_EXPRESSION "FAIL"
                                                    ENVIRONMENT OCL_ICD_VENDORS=no-drivers)
      add_test(NAME ${cpu}-kernels COMMAND ${emulate} $<TARGET_FILE:weft-tests> "[emulated]")
      set_tests_properties(${cpu}-kernels PROPERTIES ENVIRONMENT "WEFT_TEST_SMALL=10;WEFT_TEST_LARGE=0" LABELS slow)
    endforeach()
    set_property(TEST Haswell-kernels APPEND PROPERTY ENVIRONMENT WEFT_TEST_EMULATED_FMA=1)
  endif()
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "^qemu-aarch64")
  # This processor has no dot products. Of two -cpu options, the last counts.
  add_test(NAME cortex-a53 COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} -cpu cortex-a53 $<TARGET_FILE:weft-tests>
                                   "[product-samples],[registry]")
  # Some of xsimd's operators use these estimates, and are then wrong by too little for the samples to tell.
  add_test(NAME no-estimates COMMAND sh -c "${CMAKE_OBJDUMP} -d $<TARGET_OBJECTS:weft-neon> | grep -oE 'fdiv|frecpe|frsqrte' | sort -u")
  set_tests_properties(no-estimates PROPERTIES PASS_REGULAR_EXPRESSION "^fdiv\n$")
endif()

if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug" AND NOT CMAKE_CROSSCOMPILING)
  # The kernels again, straight from the headers.
  weft_program(weft-tests-native SOURCES backends/differential.cpp LIBRARIES test-support weft::weft)
  target_compile_options(weft-tests-native PRIVATE -march=native -O2)
  add_test(NAME backends-native COMMAND weft-tests-native)
  set_tests_properties(backends-native PROPERTIES LABELS slow)

  if("avx512" IN_LIST weft_isas)
    # The scalar model of the matrix unit is too slow unless the compiler vectorises it.
    weft_program(weft-tests-matrix-unit SOURCES backends/matrix_unit.cpp LIBRARIES test-support weft::dispatch)
    target_compile_options(weft-tests-matrix-unit PRIVATE -O3)
    add_test(NAME matrix-unit COMMAND weft-tests-matrix-unit)
    set_tests_properties(matrix-unit PROPERTIES LABELS slow)
  endif()
endif()
