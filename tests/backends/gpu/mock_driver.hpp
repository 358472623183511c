// An OpenCL driver with other limits than this machine's. While it lives, it stands between weft
// and the real one, which still builds and runs the kernels.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include <weft/gpu.hpp>

class MockDriver {
 public:
  struct Device {
    std::string name;
    cl_device_type type = CL_DEVICE_TYPE_GPU;
    cl_bool shares_memory = CL_FALSE;
    cl_uint compute_units = 1;
    cl_ulong memory_bytes = 1 << 30;
    std::size_t group_size = 1024;
    cl_bool has_compiler = CL_TRUE;
  };

  std::vector<Device> devices;  ///< If there are any, they are listed in place of the real ones.
  std::size_t kernel_group = 1024;  ///< What each kernel allows. A larger launch is refused.
  std::map<std::string, int> launches;
  std::size_t bytes_written = 0;
  std::size_t bytes_read = 0;

  MockDriver() {
    current = this;
    auto& cl = weft::detail::gpu::cl();
    cl.GetDeviceIDs = list_devices;
    cl.GetDeviceInfo = describe_device;
    cl.GetKernelWorkGroupInfo = describe_kernel;
    cl.CreateKernel = [](cl_program program, const char* name, cl_int* code) {
      cl_kernel kernel = current->real_.CreateKernel(program, name, code);
      current->names_[kernel] = name;
      return kernel;
    };
    cl.EnqueueNDRangeKernel = [](auto queue, auto kernel, auto axes, auto offset, auto all,
                                 const std::size_t* group, auto... events) {
      ++current->launches[current->names_[kernel]];
      return *group > current->kernel_group
                 ? CL_INVALID_WORK_GROUP_SIZE
                 : current->real_.EnqueueNDRangeKernel(queue, kernel, axes, offset, all, group,
                                                       events...);
    };
    cl.EnqueueWriteBuffer = [](auto queue, auto buffer, auto waits, auto at, auto bytes,
                               auto... rest) {
      current->bytes_written += bytes;
      return current->real_.EnqueueWriteBuffer(queue, buffer, waits, at, bytes, rest...);
    };
    cl.EnqueueReadBuffer = [](auto queue, auto buffer, auto waits, auto at, auto bytes,
                              auto... rest) {
      current->bytes_read += bytes;
      return current->real_.EnqueueReadBuffer(queue, buffer, waits, at, bytes, rest...);
    };
  }
  MockDriver(const MockDriver&) = delete;
  MockDriver& operator=(const MockDriver&) = delete;
  ~MockDriver() { weft::detail::gpu::cl() = real_; }

 private:
  static cl_int answer(const void* value, std::size_t bytes, void* to, std::size_t* needed) {
    if (to != nullptr) {
      std::memcpy(to, value, bytes);
    }
    if (needed != nullptr) {
      *needed = bytes;
    }
    return CL_SUCCESS;
  }

  static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                             cl_device_id* ids, cl_uint* count) {
    std::vector<Device>& devices = current->devices;
    if (devices.empty()) {
      return current->real_.GetDeviceIDs(platform, type, room, ids, count);
    }
    for (cl_uint i = 0; i < room; ++i) {
      ids[i] = reinterpret_cast<cl_device_id>(&devices[i]);
    }
    const auto listed = static_cast<cl_uint>(devices.size());
    return answer(&listed, sizeof listed, count, nullptr);
  }

  static cl_int describe_device(cl_device_id id, cl_device_info what, std::size_t room, void* to,
                                std::size_t* needed) {
    if (current->devices.empty()) {
      return current->real_.GetDeviceInfo(id, what, room, to, needed);
    }
    const Device& device = *reinterpret_cast<const Device*>(id);
    const auto give = [&](const auto& value) { return answer(&value, sizeof value, to, needed); };
    switch (what) {
      case CL_DEVICE_NAME:
        return answer(device.name.c_str(), device.name.size() + 1, to, needed);
      case CL_DEVICE_TYPE:
        return give(device.type);
      case CL_DEVICE_HOST_UNIFIED_MEMORY:
        return give(device.shares_memory);
      case CL_DEVICE_MAX_COMPUTE_UNITS:
        return give(device.compute_units);
      case CL_DEVICE_GLOBAL_MEM_SIZE:
        return give(device.memory_bytes);
      case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return give(device.group_size);
      case CL_DEVICE_COMPILER_AVAILABLE:
        return give(device.has_compiler);
      default:
        return CL_INVALID_VALUE;
    }
  }

  static cl_int describe_kernel(cl_kernel /*kernel*/, cl_device_id /*device*/,
                                cl_kernel_work_group_info what, std::size_t /*room*/, void* to,
                                std::size_t* needed) {
    return what == CL_KERNEL_WORK_GROUP_SIZE
               ? answer(&current->kernel_group, sizeof(std::size_t), to, needed)
               : CL_INVALID_VALUE;
  }

  static inline MockDriver* current = nullptr;
  weft::detail::gpu::OpenCl real_ = weft::detail::gpu::cl();
  std::map<cl_kernel, std::string> names_;
};
