// Finds the OpenCL devices, and chooses one.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <weft/backends/gpu/device_profile.hpp>
#include <weft/backends/gpu/opencl.hpp>
#include <weft/backends/gpu/program.hpp>

namespace weft::detail::gpu {

using weft::gpu::DeviceProfile;

struct FoundDevice {
  cl_device_id id;
  DeviceProfile profile;
};

inline DeviceProfile profile_of(cl_platform_id platform, cl_device_id id) {
  // From cl_nv_device_attribute_query and cl_amd_device_attribute_query.
  constexpr cl_device_info nvidia_major_version = 0x4000;
  constexpr cl_device_info nvidia_warp_size = 0x4003;
  constexpr cl_device_info amd_wavefront_width = 0x4043;

  const auto text = [&](cl_device_info what) {
    return query<std::string>(cl().GetDeviceInfo, id, what);
  };
  const auto number = [&]<class T>(T /*type*/, cl_device_info what) {
    return static_cast<Index>(query<T>(cl().GetDeviceInfo, id, what));
  };
  const auto has = [extensions = text(CL_DEVICE_EXTENSIONS)](const char* name) {
    return extensions.find(name) != std::string::npos;
  };
  const bool is_nvidia = has("cl_nv_device_attribute_query");
  const bool is_amd = has("cl_amd_device_attribute_query");
  const bool is_gpu = (number(cl_device_type{}, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  Index subgroup_size = 0;
  if (is_amd) {
    subgroup_size = number(cl_uint{}, amd_wavefront_width);
  } else if (is_nvidia) {
    subgroup_size = number(cl_uint{}, nvidia_warp_size);
  }
  return {.name = text(CL_DEVICE_NAME),
          .driver = join({query<std::string>(cl().GetPlatformInfo, platform, CL_PLATFORM_NAME), " ",
                          text(CL_DRIVER_VERSION)}),
          .is_gpu = is_gpu,
          .compute_units = number(cl_uint{}, CL_DEVICE_MAX_COMPUTE_UNITS),
          .memory_bytes = number(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_SIZE),
          .largest_buffer_bytes = number(cl_ulong{}, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .local_memory_bytes = number(cl_ulong{}, CL_DEVICE_LOCAL_MEM_SIZE),
          .work_group_size = number(std::size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE),
          .subgroup_size = subgroup_size,
          .vector_width = number(cl_uint{}, CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT),
          .has_f16 = has("cl_khr_fp16"),
          .has_f64 = has("cl_khr_fp64"),
          .has_exact_division = (number(cl_device_fp_config{}, CL_DEVICE_SINGLE_FP_CONFIG) &
                                 CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
          .has_tensor_cores = is_nvidia && number(cl_uint{}, nvidia_major_version) >= 8,
          .is_discrete = is_gpu && number(cl_bool{}, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_FALSE,
          .has_compiler = number(cl_bool{}, CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE};
}

/// For the two Get...IDs functions. A failure counts as none.
template <class Id, class Get, class... Arguments>
std::vector<Id> list_ids(Get function, Arguments... arguments) {
  cl_uint count = 0;
  function(arguments..., 0, nullptr, &count);
  std::vector<Id> ids(count);
  if (count == 0 || function(arguments..., count, ids.data(), nullptr) != CL_SUCCESS) {
    return {};
  }
  return ids;
}

inline std::vector<FoundDevice> find_devices() {
  std::vector<FoundDevice> found;
  for (cl_platform_id platform : list_ids<cl_platform_id>(cl().GetPlatformIDs)) {
    for (cl_device_id id :
         list_ids<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      found.push_back({id, profile_of(platform, id)});
    }
  }
  return found;
}

inline const char* unless_usable(const DeviceProfile& device) {
  if (!device.has_compiler) {
    return "has no compiler";
  }
  return device.work_group_size < least_group_size ? "has no work-groups of 16 items" : nullptr;
}

/// Higher is better. Compute units mean different things to different vendors, so they come last.
inline auto rank_of(const FoundDevice& device) {
  const DeviceProfile& its = device.profile;
  return std::tuple{its.is_gpu, its.is_discrete, its.is_discrete ? its.memory_bytes : 0,
                    its.compute_units};
}

/// The best of those that have `wanted` in their description.
inline FoundDevice choose_device(std::vector<FoundDevice> devices, std::string_view wanted) {
  if (devices.empty()) {
    fail({"there is no OpenCL driver with a device"});
  }
  std::string all;
  for (const FoundDevice& device : devices) {
    append(all, {all.empty() ? "" : "; ", device.profile});
  }
  std::erase_if(devices, [&](const FoundDevice& device) {
    return to_string(device.profile).find(wanted) == std::string::npos;
  });
  if (devices.empty()) {
    fail({"no OpenCL device has \"", wanted, "\" in its name; there are ", all});
  }
  std::string reasons;
  std::erase_if(devices, [&](const FoundDevice& device) {
    const char* reason = unless_usable(device.profile);
    if (reason != nullptr) {
      append(reasons, {reasons.empty() ? "" : "; ", device.profile, " ", reason});
    }
    return reason != nullptr;
  });
  if (devices.empty()) {
    fail({reasons});
  }
  return *std::ranges::max_element(devices, {}, rank_of);
}

}  // namespace weft::detail::gpu
