# A library, because the Python package has the command too.
add_library(weft-command STATIC EXCLUDE_FROM_ALL command.cpp backends.cpp)
target_link_libraries(weft-command PUBLIC weft::runtime)
target_include_directories(weft-command PUBLIC ${PROJECT_SOURCE_DIR}/src)
set_target_properties(weft-command PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
# Its own code only parses arguments and prints.
target_compile_options(weft-command PRIVATE ${weft_warnings} $<$<CONFIG:Release>:-O1>)
if(weft_programs_use_gpu)
  target_link_libraries(weft-command PRIVATE weft::gpu)
  target_compile_definitions(weft-command PRIVATE WEFT_CLI_GPU)
endif()

# Not find_package(): Debian's CMake files for libzip fail unless its tools are installed too.
find_path(WEFT_ZIP_INCLUDE_DIR zip.h)
find_library(WEFT_ZIP_LIBRARY zip)
if(WEFT_ZIP_INCLUDE_DIR AND WEFT_ZIP_LIBRARY)
  target_include_directories(weft-command SYSTEM PRIVATE ${WEFT_ZIP_INCLUDE_DIR})
  target_link_libraries(weft-command PRIVATE ${WEFT_ZIP_LIBRARY})
  target_compile_definitions(weft-command PRIVATE WEFT_CLI_NPZ)
else()
  message(STATUS "weft: the command will not read .npz files, because libzip was not found")
endif()

if(WEFT_BUILD_EXAMPLES)
  weft_program(weft-cli SOURCES main.cpp LIBRARIES weft-command)
  set_target_properties(weft-cli PROPERTIES OUTPUT_NAME weft)
endif()
