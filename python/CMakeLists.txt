# The Python package. pip builds it through pyproject.toml. Without pip, it goes in <build>/python.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3.1 CONFIG REQUIRED)

nanobind_add_module(weft-python NOMINSIZE NB_SUPPRESS_WARNINGS src/module.cpp)
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # It is not ours to lint.
target_link_libraries(weft-python PRIVATE weft-command Python::NumPy)
target_compile_options(weft-python PRIVATE ${weft_warnings} $<$<CONFIG:Release>:-O2>)
# It exports none of weft's symbols, so another weft in the process stays apart.
target_link_options(weft-python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
set_target_properties(weft-python PROPERTIES OUTPUT_NAME _weft
                                             LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}/weft>)

if(SKBUILD)
  install(TARGETS weft-python LIBRARY DESTINATION weft)
else()
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} weft/*.py*)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/weft)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
  endforeach()
endif()
