find_package(benchmark REQUIRED)

add_library(bench-common INTERFACE)
target_link_libraries(bench-common INTERFACE benchmark::benchmark weft::weft)
target_compile_features(bench-common INTERFACE cxx_std_20)
target_compile_definitions(bench-common INTERFACE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(bench-native INTERFACE)
target_link_libraries(bench-native INTERFACE bench-common)
target_compile_options(bench-native INTERFACE -march=native)

weft_program(bench-kernels SOURCES kernels.cpp LIBRARIES weft::dispatch bench-common)
weft_program(bench-model SOURCES model.cpp ../tests/support/allocations.cpp
             LIBRARIES weft::runtime bench-common)
weft_program(bench-limits SOURCES limits.cpp ../tests/support/allocations.cpp
             LIBRARIES weft::runtime weft::onnx bench-common)
weft_program(bench-baselines SOURCES baselines.cpp LIBRARIES weft::weft bench-native)
weft_program(bench-ceilings SOURCES ceilings.cpp LIBRARIES weft::weft bench-native)

if(weft_programs_use_gpu)
  weft_program(bench-gpu SOURCES gpu/kernels.cpp LIBRARIES weft::gpu weft::dispatch bench-common)
endif()

# compare.py --gpu sets this.
option(WEFT_GPU_PEERS "Build those of the GPU's peers that are installed" OFF)
if(WEFT_GPU_PEERS)
  find_package(OpenCL REQUIRED)
  weft_program(peer-copy SOURCES peers/opencl.cpp LIBRARIES weft::gpu bench-common OpenCL::OpenCL)
  find_library(WEFT_CLBLAST clblast)
  if(WEFT_CLBLAST)
    weft_program(peer-clblast SOURCES peers/opencl.cpp LIBRARIES weft::gpu bench-common OpenCL::OpenCL ${WEFT_CLBLAST})
    target_compile_definitions(peer-clblast PRIVATE PEER_IS_CLBLAST)
  endif()
  find_package(CUDAToolkit QUIET)
  find_library(WEFT_CUDNN cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(CUDAToolkit_FOUND AND WEFT_CUDNN)
    weft_program(peer-cuda SOURCES peers/cuda.cpp LIBRARIES bench-common CUDA::cudart CUDA::cublas ${WEFT_CUDNN})
  endif()
  add_custom_target(bench-gpu-all)
  foreach(program bench-gpu peer-copy peer-clblast peer-cuda)
    if(TARGET ${program})
      add_dependencies(bench-gpu-all ${program})
    endif()
  endforeach()
endif()

# compare.py installs the peers and sets this.
set(WEFT_PEERS "" CACHE PATH "A conda environment with MKL, OpenBLAS, oneDNN, Eigen and ONNX Runtime")
if(WEFT_PEERS)
  function(weft_peer name source)
    weft_program(peer-${name} SOURCES peers/${source} LIBRARIES bench-native ${ARGN})
    target_include_directories(
      peer-${name} SYSTEM PRIVATE ${WEFT_PEERS}/include ${WEFT_PEERS}/include/eigen3
                                  ${WEFT_PEERS}/include/onnxruntime/core/session)
    set_target_properties(peer-${name} PROPERTIES BUILD_RPATH ${WEFT_PEERS}/lib)
  endfunction()

  weft_peer(eigen eigen.cpp weft::model)
  # GCC 12 warns of its own AVX-512 intrinsics, once they are inlined in Eigen.
  target_compile_options(peer-eigen PRIVATE -Wno-uninitialized
                                            $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  weft_peer(mkl blas.cpp ${WEFT_PEERS}/lib/libmkl_rt.so)
  target_compile_definitions(peer-mkl PRIVATE PEER_IS_MKL)
  weft_peer(openblas blas.cpp ${WEFT_PEERS}/lib/libopenblas.so)
  weft_peer(onednn onednn.cpp ${WEFT_PEERS}/lib/libdnnl.so ${WEFT_PEERS}/lib/libstdc++.so)
  weft_peer(onnxruntime onnxruntime.cpp weft::weft ${CMAKE_DL_LIBS})
  # conda-forge's ggml has no AVX, so compare.py builds one for this processor.
  if(EXISTS ${WEFT_PEERS}/include/ggml.h)
    weft_peer(ggml ggml.cpp ${WEFT_PEERS}/lib/libggml-cpu.so ${WEFT_PEERS}/lib/libggml-base.so)
  endif()
  if(EXISTS ${WEFT_PEERS}/include/llama.h)
    weft_peer(llama llama.cpp ${WEFT_PEERS}/lib/libllama.so)
  endif()
endif()

get_directory_property(programs BUILDSYSTEM_TARGETS)
add_custom_target(bench)
add_dependencies(bench ${programs})
