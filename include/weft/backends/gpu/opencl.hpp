// OpenCL 1.2, loaded when it is first needed, so that a program also runs where there is none.
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <weft/core/error.hpp>
#include <weft/platform/library.hpp>

namespace weft::detail::gpu {

/// The driver's loader on Linux, Android, macOS and Windows.
inline constexpr const char* library_names[] = {
    "libOpenCL.so.1", "libOpenCL.so", "/System/Library/Frameworks/OpenCL.framework/OpenCL",
    "OpenCL.dll"};

/// The first of those that `open(name)` can load.
template <class Open>
void* open_opencl(const Open& open) {
  std::string tried;
  for (const char* name : library_names) {
    if (void* library = open(name)) {
      return library;
    }
    append(tried, {tried.empty() ? "" : ", ", name});
  }
  fail({"there is no OpenCL driver: none of ", tried, " can be loaded"});
}

class OpenCl {
  void* library_ = open_opencl(open_library);

  void* find(const char* name) const {
    void* function = find_symbol(library_, name);
    if (function == nullptr) {
      fail({"the OpenCL library is older than 1.2: it has no ", name});
    }
    return function;
  }

 public:
  // NOLINTBEGIN(bugprone-macro-parentheses): it is a name
#define WEFT_OPENCL(name) \
  decltype(&::cl##name) name = reinterpret_cast<decltype(name)>(find("cl" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  WEFT_OPENCL(BuildProgram);
  WEFT_OPENCL(CreateBuffer);
  WEFT_OPENCL(CreateCommandQueue);
  WEFT_OPENCL(CreateContext);
  WEFT_OPENCL(CreateKernel);
  WEFT_OPENCL(CreateProgramWithBinary);
  WEFT_OPENCL(CreateProgramWithSource);
  WEFT_OPENCL(EnqueueNDRangeKernel);
  WEFT_OPENCL(EnqueueReadBuffer);
  WEFT_OPENCL(EnqueueWriteBuffer);
  WEFT_OPENCL(Finish);
  WEFT_OPENCL(Flush);
  WEFT_OPENCL(GetDeviceIDs);
  WEFT_OPENCL(GetDeviceInfo);
  WEFT_OPENCL(GetEventProfilingInfo);
  WEFT_OPENCL(GetKernelWorkGroupInfo);
  WEFT_OPENCL(GetPlatformIDs);
  WEFT_OPENCL(GetPlatformInfo);
  WEFT_OPENCL(GetProgramBuildInfo);
  WEFT_OPENCL(GetProgramInfo);
  WEFT_OPENCL(ReleaseCommandQueue);
  WEFT_OPENCL(ReleaseContext);
  WEFT_OPENCL(ReleaseEvent);
  WEFT_OPENCL(ReleaseKernel);
  WEFT_OPENCL(ReleaseMemObject);
  WEFT_OPENCL(ReleaseProgram);
  WEFT_OPENCL(SetKernelArg);
#undef WEFT_OPENCL
};

/// Only the tests' mock driver changes it.
inline OpenCl& cl() {
  static OpenCl functions;
  return functions;
}

/// OpenCL has numbers for its errors, and no text.
inline std::string error_name(cl_int code) {
  switch (code) {
    case CL_DEVICE_NOT_AVAILABLE:
      return "CL_DEVICE_NOT_AVAILABLE";
    case CL_COMPILER_NOT_AVAILABLE:
      return "CL_COMPILER_NOT_AVAILABLE";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return "CL_MEM_OBJECT_ALLOCATION_FAILURE";
    case CL_OUT_OF_RESOURCES:
      return "CL_OUT_OF_RESOURCES";
    case CL_OUT_OF_HOST_MEMORY:
      return "CL_OUT_OF_HOST_MEMORY";
    case CL_BUILD_PROGRAM_FAILURE:
      return "CL_BUILD_PROGRAM_FAILURE";
    case CL_INVALID_KERNEL_NAME:
      return "CL_INVALID_KERNEL_NAME";
    case CL_INVALID_WORK_GROUP_SIZE:
      return "CL_INVALID_WORK_GROUP_SIZE";
    case CL_INVALID_BUFFER_SIZE:
      return "CL_INVALID_BUFFER_SIZE";
    default:
      return join({"OpenCL error ", code});
  }
}

inline void check(cl_int code, std::initializer_list<MessagePart> doing) {
  if (code != CL_SUCCESS) {
    fail({"the device could not ", join(doing), ": ", error_name(code)});
  }
}

struct Release {
  void operator()(cl_command_queue queue) const { cl().ReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { cl().ReleaseContext(context); }
  void operator()(cl_event event) const { cl().ReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { cl().ReleaseKernel(kernel); }
  void operator()(cl_mem memory) const { cl().ReleaseMemObject(memory); }
  void operator()(cl_program program) const { cl().ReleaseProgram(program); }
};

/// The driver keeps an object for as long as queued work needs it.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls one of the functions that give an object and take the place for their error last.
template <class Create, class... Arguments>
auto create(std::initializer_list<MessagePart> doing, Create function, Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  Owned<decltype(function(arguments..., &code))> object{function(arguments..., &code)};
  check(code, doing);
  return object;
}

/// Calls one of the Get...Info functions. What the driver does not know is empty, or 0.
template <class T, class Get, class... Arguments>
T query(Get function, Arguments... arguments) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    std::size_t bytes = 0;
    function(arguments..., 0, nullptr, &bytes);
    value.resize(bytes);
    function(arguments..., bytes, value.data(), nullptr);
    value.erase(value.find_last_not_of(std::string{" \n\0", 3}) + 1);
  } else {
    function(arguments..., sizeof value, &value, nullptr);
  }
  return value;
}

}  // namespace weft::detail::gpu
