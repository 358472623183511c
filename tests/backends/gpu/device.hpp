// The devices that the tests share. Without one they fail.
#pragma once

#include <memory>

#include <weft/gpu.hpp>

/// A device that passes for a GPU chooses a GPU's tiles on any driver.
enum class DeviceMode {
  specialised,         ///< What users get by default: sizes are compiled into the programs.
  specialised_as_gpu,  ///< The same, but it passes for a GPU.
  general,             ///< A program reads its sizes when it runs. It passes for a GPU too.
  small_groups,        ///< The same, with the smallest work-groups that weft takes.
};

inline bool is_general(DeviceMode mode) {
  return mode == DeviceMode::general || mode == DeviceMode::small_groups;
}

inline const std::shared_ptr<weft::gpu::Device>& test_device(
    DeviceMode mode = DeviceMode::specialised) {
  using namespace weft::detail::gpu;
  static const std::shared_ptr<weft::gpu::Device> real = weft::gpu::open({.cache_folder = ""});
  const auto open_as_gpu = [](bool specialises, weft::Index group_size = 0) {
    FoundDevice found = choose_device(find_devices(), weft::gpu::Options{}.device);
    found.profile = real->profile();
    found.profile.is_gpu = true;
    found.profile.work_group_size = group_size > 0 ? group_size : found.profile.work_group_size;
    return std::make_shared<weft::gpu::Device>(found, specialises, BinaryStore{});
  };
  static const std::shared_ptr<weft::gpu::Device> devices[] = {
      real, real->profile().is_gpu ? real : open_as_gpu(true), open_as_gpu(false),
      open_as_gpu(false, least_group_size)};
  return devices[static_cast<int>(mode)];
}

/// WEFT_TEST_GPU_PROGRAMS gives each kernel that many more programs in each mode, and more samples.
inline std::size_t extra_programs() {
  return std::stoul("0" + weft::detail::gpu::setting("WEFT_TEST_GPU_PROGRAMS"));
}

/// A context with one of those.
struct OnDevice : weft::Context {
  std::shared_ptr<weft::gpu::Device> device;

  explicit OnDevice(DeviceMode mode = DeviceMode::specialised) : device{test_device(mode)} {
    weft::gpu::install(*this, device);
  }
};
