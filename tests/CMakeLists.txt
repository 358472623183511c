find_package(Catch2 REQUIRED)

add_library(test-support STATIC support/main.cpp support/allocations.cpp)
target_link_libraries(test-support PUBLIC Catch2::Catch2)
target_compile_features(test-support PUBLIC cxx_std_20)
target_include_directories(test-support PUBLIC support)
target_compile_definitions(test-support PUBLIC WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests compile in half the time at -O1. The dispatched kernels keep their own flags.
target_compile_options(test-support PUBLIC $<$<NOT:$<CONFIG:Debug>>:-O1>)

weft_program(
  weft-tests
  SOURCES backends/convolution.cpp
          backends/differential.cpp
          backends/elementwise.cpp
          backends/images.cpp
          backends/numbers.cpp
          backends/products.cpp
          backends/rearranging.cpp
          backends/transformers.cpp
          core/half.cpp
          core/tensors.cpp
          io/manifest.cpp
          io/npy.cpp
          io/safetensors.cpp
          model/passes.cpp
          model/session.cpp
          model/tuning.cpp
          ops/contracts.cpp
          platform/machine.cpp
          registry/plans.cpp
          registry/registry.cpp
          runtime/threads.cpp
          testing/compare.cpp
          docs.cpp
  LIBRARIES test-support weft::model weft::dispatch)

# The loader's headers take longer to compile than these files' own code, so they are compiled as one.
set_target_properties(weft-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(docs.cpp io/manifest.cpp io/safetensors.cpp model/passes.cpp model/session.cpp model/tuning.cpp
                            PROPERTIES UNITY_GROUP loader)

if(weft_programs_use_gpu)
  target_sources(weft-tests PRIVATE gpu/device.cpp gpu/kernels.cpp gpu/sessions.cpp)
  target_link_libraries(weft-tests PRIVATE weft::gpu)
  set_source_files_properties(gpu/device.cpp gpu/sessions.cpp PROPERTIES UNITY_GROUP loader)
  foreach(part gpu-samples gpu-products gpu)
    add_test(NAME ${part} COMMAND weft-tests "[${part}]")
    set_tests_properties(${part} PROPERTIES FAIL_REGULAR_EXPRESSION "No test" ENVIRONMENT WEFT_GPU_CACHE=none)
  endforeach()
endif()

# Unoptimised, filling and checking the random samples takes many minutes under a sanitizer.
if(WEFT_SANITIZED)
  set_source_files_properties(backends/differential.cpp PROPERTIES COMPILE_OPTIONS
                                                                   "-O1;-fno-sanitize-address-use-after-scope")
endif()

# The scalar model of the matrix unit is too slow unless the compiler vectorises it.
if(weft_isas AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  target_sources(weft-tests PRIVATE backends/matrix_unit.cpp)
  set_source_files_properties(backends/matrix_unit.cpp PROPERTIES COMPILE_OPTIONS -O3)
  add_test(NAME matrix-unit COMMAND weft-tests "[matrix-unit]")
endif()

# Each instruction set's vector maths, compiled as weft::dispatch compiles it.
foreach(isa IN LISTS weft_isas)
  add_library(probe-${isa} OBJECT simd/probe.cpp)
  target_link_libraries(probe-${isa} PRIVATE weft::weft)
  target_compile_options(probe-${isa} PRIVATE $<TARGET_PROPERTY:weft-${isa},COMPILE_OPTIONS>)
  target_link_libraries(weft-tests PRIVATE probe-${isa})
endforeach()
if(weft_isas)
  target_sources(weft-tests PRIVATE simd/exp.cpp simd/maths.cpp)
  add_test(NAME simd COMMAND weft-tests "[simd]")
endif()

foreach(layer samples product-samples backends core platform runtime ops registry io model testing docs)
  add_test(NAME ${layer} COMMAND weft-tests "[${layer}]")
  set_tests_properties(${layer} PROPERTIES FAIL_REGULAR_EXPRESSION "No test")
endforeach()

add_test(NAME example-matmul COMMAND example-matmul)
add_test(NAME example-custom-kernel COMMAND example-custom-kernel)
add_test(NAME example-classify COMMAND example-classify ${PROJECT_SOURCE_DIR}/models/mlp)
add_test(NAME verify-mlp COMMAND weft-cli verify ${PROJECT_SOURCE_DIR}/models/mlp)
set_tests_properties(verify-mlp PROPERTIES ENVIRONMENT WEFT_GPU_CACHE=none)
set_tests_properties(example-matmul PROPERTIES PASS_REGULAR_EXPRESSION "4.5, 1.*10.5, 0.*10, -7.*chosen")
set_tests_properties(example-classify PROPERTIES PASS_REGULAR_EXPRESSION "^digit 0")

if(NOT WEFT_SANITIZED AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug" AND NOT CMAKE_CROSSCOMPILING)
  # The kernels again, straight from the headers.
  weft_program(weft-tests-native SOURCES backends/differential.cpp LIBRARIES test-support weft::weft)
  target_compile_options(weft-tests-native PRIVATE -march=native -O2)
  add_test(NAME backends-native COMMAND weft-tests-native)
endif()

get_directory_property(programs BUILDSYSTEM_TARGETS)
add_custom_target(test-programs)
add_dependencies(test-programs ${programs} weft-cli example-matmul example-custom-kernel example-classify)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 900)

if(NOT WEFT_SANITIZED)
  foreach(isa IN LISTS weft_isas)
    add_test(NAME symbols-${isa}
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa} -DOBJECT=$<TARGET_OBJECTS:weft-${isa}>
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/project/symbols.cmake)
  endforeach()

  find_program(WEFT_QEMU qemu-x86_64)
  if(weft_isas AND WEFT_QEMU)
    foreach(machine Nehalem:sse2 Haswell:avx2)
      string(REPLACE ":" ";" machine ${machine})
      list(GET machine 0 cpu)
      list(GET machine 1 isa)
      set(emulate ${WEFT_QEMU} -cpu ${cpu})
      add_test(NAME ${cpu}-verify COMMAND ${emulate} $<TARGET_FILE:weft-cli> verify ${PROJECT_SOURCE_DIR}/models/mlp)
      set_tests_properties(${cpu}-verify PROPERTIES PASS_REGULAR_EXPRESSION "cpu: matmul[^ ]*${isa} .*reference:.*ok +probabilities"
                                                    FAIL_REGULAR_EXPRESSION "FAIL"
                                                    ENVIRONMENT OCL_ICD_VENDORS=no-drivers)
      add_test(NAME ${cpu}-kernels COMMAND ${emulate} $<TARGET_FILE:weft-tests> "[emulated]")
      set_tests_properties(${cpu}-kernels PROPERTIES ENVIRONMENT WEFT_TEST_SMALL=1)
    endforeach()
  endif()
endif()
