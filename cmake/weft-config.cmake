# Gives weft::weft and weft::dispatch, and weft::model, weft::runtime, weft::onnx and weft::gpu if what they need is there too.
# `find_package(weft REQUIRED COMPONENTS runtime gpu)` insists on them.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/xsimd.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake)

find_package(nlohmann_json 3.11 QUIET)
find_package(OpenSSL QUIET COMPONENTS Crypto)
if(TARGET nlohmann_json::nlohmann_json AND TARGET OpenSSL::Crypto)
  include(${CMAKE_CURRENT_LIST_DIR}/weft-model-targets.cmake OPTIONAL)
endif()

# For <weft/weft.h>.
find_path(WEFT_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(TARGET weft::runtime AND WEFT_DLPACK_INCLUDE_DIR)
  target_include_directories(weft::runtime SYSTEM INTERFACE ${WEFT_DLPACK_INCLUDE_DIR})
endif()

find_path(WEFT_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(TARGET weft::model AND WEFT_PROTOZERO_INCLUDE_DIR)
  include(${CMAKE_CURRENT_LIST_DIR}/weft-onnx-targets.cmake OPTIONAL)
  if(TARGET weft::onnx)
    target_include_directories(weft::onnx SYSTEM INTERFACE ${WEFT_PROTOZERO_INCLUDE_DIR})
  endif()
endif()

find_path(WEFT_OPENCL_INCLUDE_DIR CL/cl.h)
if(WEFT_OPENCL_INCLUDE_DIR)
  include(${CMAKE_CURRENT_LIST_DIR}/weft-gpu-targets.cmake OPTIONAL)
  if(TARGET weft::gpu)
    target_include_directories(weft::gpu SYSTEM INTERFACE ${WEFT_OPENCL_INCLUDE_DIR})
  endif()
endif()

foreach(weft_component IN LISTS weft_FIND_COMPONENTS)
  if(TARGET weft::${weft_component})
    set(weft_${weft_component}_FOUND TRUE)
  elseif(weft_FIND_REQUIRED_${weft_component})
    set(weft_FOUND FALSE)
    set(weft_NOT_FOUND_MESSAGE
        "There is no weft::${weft_component}. weft::model and weft::runtime need nlohmann/json and OpenSSL, weft::onnx those and protozero, and weft::gpu the OpenCL headers.")
  endif()
endforeach()
