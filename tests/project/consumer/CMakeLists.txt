# A user's project, with weft installed or, given WEFT_SOURCE, as a subproject.
cmake_minimum_required(VERSION 3.21)
project(consumer CXX)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_executable(classify ../../../examples/classify.cpp)

if(WEFT_SOURCE)
  add_subdirectory(${WEFT_SOURCE} weft)
else()
  find_package(weft REQUIRED)
endif()

target_link_libraries(classify PRIVATE weft::model weft::dispatch)
