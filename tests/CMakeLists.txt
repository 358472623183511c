find_package(Catch2 REQUIRED)

add_library(test-support STATIC support/main.cpp support/allocations.cpp)
target_link_libraries(test-support PUBLIC Catch2::Catch2)
target_compile_features(test-support PUBLIC cxx_std_20)
target_include_directories(test-support PUBLIC support)
target_compile_definitions(test-support PUBLIC WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests compile in half the time at -O1. The dispatched kernels keep their own flags.
target_compile_options(test-support PUBLIC $<$<NOT:$<CONFIG:Debug>>:-O1>)

# Each family's samples register themselves. They are headers, gathered into this one, so that a
# program that includes it has them all without compiling another file.
file(GLOB_RECURSE sample_includes CONFIGURE_DEPENDS ops/*samples.hpp)
list(TRANSFORM sample_includes REPLACE "^.+$" "#include \"\\0\"")
list(JOIN sample_includes "\n" sample_includes)
file(CONFIGURE OUTPUT generated/all_samples.hpp CONTENT "#pragma once\n\n@sample_includes@\n" @ONLY)
target_include_directories(test-support PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)

# weft_add_to_tests(GROUP PATH...) adds files, and every .cpp file under folders, to weft-tests.
# The headers take longer to compile than the tests' own code, so each group is compiled as one.
function(weft_add_to_tests group)
  foreach(path IN LISTS ARGN)
    if(path MATCHES "\\.cpp$")
      set(files ${path})
    else()
      file(GLOB_RECURSE files CONFIGURE_DEPENDS ${path}/*.cpp)
      list(FILTER files EXCLUDE REGEX "/in_models\\.cpp$")  # They need the loader.
    endif()
    target_sources(weft-tests PRIVATE ${files})
    set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# A test for each Catch2 tag. Under a sanitizer, each [long] case would spend a minute in the references.
function(weft_test_tags)
  foreach(tag IN LISTS ARGN)
    add_test(NAME ${tag} COMMAND weft-tests "[${tag}]$<$<BOOL:${WEFT_SANITIZED}>:~[long]>")
  endforeach()
endfunction()

weft_program(weft-tests SOURCES backends/differential.cpp LIBRARIES test-support weft::dispatch)
set_target_properties(weft-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
# Unoptimised, filling and checking the random samples takes many minutes under a sanitizer.
if(WEFT_SANITIZED)
  set_source_files_properties(backends/differential.cpp PROPERTIES COMPILE_OPTIONS "${weft_sanitized_flags}")
endif()

weft_add_to_tests(kernels backends/cpu ops core/half.cpp core/tensors.cpp maths platform registry runtime testing)
weft_test_tags(samples product-samples reproducible-samples backends core maths platform runtime ops registry testing)

if(weft_isas)
  weft_add_to_tests(kernels simd/exp.cpp simd/maths.cpp)
  weft_test_tags(simd)
endif()
foreach(isa IN LISTS weft_isas)
  # Each instruction set's vector maths, compiled as weft::dispatch compiles it.
  add_library(probe-${isa} OBJECT simd/probe.cpp)
  target_link_libraries(probe-${isa} PRIVATE weft::weft)
  target_compile_options(probe-${isa} PRIVATE $<TARGET_PROPERTY:weft-${isa},COMPILE_OPTIONS>)
  target_link_libraries(weft-tests PRIVATE probe-${isa})
endforeach()

if(TARGET weft::model)
  file(GLOB operators_in_models CONFIGURE_DEPENDS ops/*/in_models.cpp)
  weft_add_to_tests(loader docs.cpp io formats graph exec ${operators_in_models})
  target_link_libraries(weft-tests PRIVATE weft::runtime weft::onnx)
  if(WEFT_DLPACK_INCLUDE_DIR)
    weft_add_to_tests(loader c_api.cpp)
  endif()
  weft_test_tags(io model docs)
  weft_program(weft-test-writer SOURCES writers/write_model.cpp LIBRARIES weft::model)
  target_compile_options(weft-test-writer PRIVATE -O0)  # Only its compile time matters.

  if(weft_programs_use_gpu)
    weft_add_to_tests(loader backends/gpu)
    target_link_libraries(weft-tests PRIVATE weft::gpu)
    weft_test_tags(gpu-samples gpu-products gpu)
    set_property(TEST gpu-samples gpu-products PROPERTY LABELS slow)
  endif()
endif()

# What `./setup.sh test` builds. The tests that it leaves out have the label `slow`.
add_custom_target(quick-tests)
add_dependencies(quick-tests weft-tests)
if(WEFT_BUILD_PYTHON)
  add_dependencies(quick-tests weft-python)
endif()

if(WEFT_BUILD_EXAMPLES)
  add_dependencies(quick-tests weft-cli weft-test-writer example-matmul example-custom-kernel example-build-model)
  add_test(NAME example-matmul COMMAND example-matmul)
  add_test(NAME example-custom-kernel COMMAND example-custom-kernel)
  add_test(NAME verify-mlp COMMAND weft-cli verify ${PROJECT_SOURCE_DIR}/models/mlp)
  add_test(NAME example-build-model COMMAND example-build-model)
  set_tests_properties(example-build-model PROPERTIES PASS_REGULAR_EXPRESSION "0.42231.*0.57611.*matmul. . node 1 .relu")
  if(TARGET example-classify-c)
    add_dependencies(quick-tests example-classify-c)
    add_test(NAME example-classify-c COMMAND example-classify-c ${PROJECT_SOURCE_DIR}/models/mlp.onnx)
    set_tests_properties(example-classify-c PROPERTIES PASS_REGULAR_EXPRESSION "digit 0")
  endif()
  # python/test_packaging.py builds and runs the other examples.
  add_test(NAME example-classify COMMAND example-classify ${PROJECT_SOURCE_DIR}/models/mlp)
  set_tests_properties(example-classify PROPERTIES PASS_REGULAR_EXPRESSION "digit 0" LABELS slow)
  set_tests_properties(example-matmul PROPERTIES PASS_REGULAR_EXPRESSION "4.5, 1.*10.5, 0.*10, -7.*chosen")
endif()

if(NOT WEFT_SANITIZED)
  include(project/instruction_sets.cmake)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_subdirectory(fuzz)
endif()

find_package(Eigen3 QUIET NO_MODULE)
find_path(WEFT_MDSPAN_INCLUDE_DIR experimental/mdspan)
if(TARGET Eigen3::Eigen AND WEFT_DLPACK_INCLUDE_DIR AND WEFT_MDSPAN_INCLUDE_DIR)
  weft_program(weft-tests-foreign SOURCES core/foreign.cpp LIBRARIES test-support weft::dispatch Eigen3::Eigen)
  target_include_directories(weft-tests-foreign SYSTEM PRIVATE ${WEFT_DLPACK_INCLUDE_DIR} ${WEFT_MDSPAN_INCLUDE_DIR})
  add_test(NAME foreign COMMAND weft-tests-foreign)
  set_tests_properties(foreign PROPERTIES LABELS slow)
endif()

if(WEFT_BUILD_EXAMPLES AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  include(released/programs.cmake)
endif()

get_directory_property(tests TESTS)
set_property(TEST ${tests} PROPERTY TIMEOUT 900)
set_property(TEST ${tests} APPEND PROPERTY FAIL_REGULAR_EXPRESSION "No test")
set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT WEFT_GPU_CACHE=none)
