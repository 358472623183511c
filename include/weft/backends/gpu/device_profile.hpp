// What selection and the kernels know of a device.
#pragma once

#include <string>

#include <weft/core/config.hpp>

namespace weft::gpu {

struct DeviceProfile {
  std::string name = {};
  std::string driver = {};  ///< The platform and the driver, with their versions.
  bool is_gpu = true;       ///< Or else a processor that runs OpenCL, as PoCL's device is.
  Index compute_units = 1;
  Index memory_bytes = 0;
  Index largest_buffer_bytes = 128 << 20;
  Index local_memory_bytes = 32 << 10;
  Index work_group_size = 256;  ///< The largest.
  Index subgroup_size = 0;      ///< A warp or a wavefront, or 0 if the driver does not say.
  Index vector_width = 1;       ///< In floats.
  bool has_f16 = false;         ///< Arithmetic, that is. Halves can be stored on any device.
  bool has_f64 = false;
  bool has_exact_division = false;  ///< Whether FP32 division and roots can round correctly.
  bool has_tensor_cores = false;    ///< NVIDIA's, from compute capability 8.0.
  bool is_discrete = false;         ///< Whether it is a GPU with memory of its own.
  bool has_compiler = true;
};

/// `NVIDIA H100 (GPU; NVIDIA CUDA OpenCL 3.0, 580.65)`
inline std::string to_string(const DeviceProfile& device) {
  return device.name + (device.is_gpu ? " (GPU; " : " (not a GPU; ") + device.driver + ")";
}

}  // namespace weft::gpu
