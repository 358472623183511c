# libFuzzer targets, for Clang with a sanitizer. docs/guide/security.md says how to run them longer.

add_custom_target(fuzzers)

# seeds/model.txt has the patterns that passes fuse, and the manifests. Each operator's seeds are beside its tests.
file(GLOB weft_more_model_seeds CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/ops/*/fuzz_seeds.txt)

# Makes a file of each line of seeds/NAME.txt and of the files in weft_more_NAME_seeds, and a list of those files.
function(weft_write_seeds name folder)
  set(rest "")
  foreach(source IN ITEMS ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}.txt ${weft_more_${name}_seeds})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} lines)
    string(APPEND rest "${lines}\n")
  endforeach()
  file(REMOVE_RECURSE ${folder})
  set(files)
  while(rest MATCHES "^([^\n]+)\n+(.*)$")
    list(LENGTH files number)
    file(WRITE ${folder}/${number} "${CMAKE_MATCH_1}")
    list(APPEND files ${folder}/${number})
    set(rest "${CMAKE_MATCH_2}")
  endwhile()
  list(JOIN files "," files)
  file(WRITE ${folder}.list "${files}")
endfunction()

# The test is given no corpus folder, so it keeps nothing, and starts from the same seeds each time.
function(weft_fuzzer name runs)
  weft_program(fuzz-${name} SOURCES ${name}.cpp LIBRARIES ${ARGN})
  target_include_directories(fuzz-${name} PRIVATE ../support)
  target_compile_options(fuzz-${name} PRIVATE -fsanitize=fuzzer
                                              -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/uncovered.txt)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${name})

  set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds/${name})
  weft_write_seeds(${name} ${seeds})
  add_test(NAME fuzz-${name} COMMAND fuzz-${name} -seed=1 -runs=${runs} -max_len=1024 -print_funcs=0
                                     -seed_inputs=@${seeds}.list)
  set_tests_properties(fuzz-${name} PROPERTIES TIMEOUT 900)
endfunction()

weft_fuzzer(model 1000 weft::model weft::dispatch)
weft_fuzzer(npy 20000 weft::weft)
weft_fuzzer(safetensors 4000 weft::model)
weft_fuzzer(onnx 10000 weft::onnx)
weft_fuzzer(gguf 1000 weft::runtime)
weft_fuzzer(expression 10000 weft::dispatch)
