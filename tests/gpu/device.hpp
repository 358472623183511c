// The device that the tests share. Without one they fail.
#pragma once

#include <memory>

#include <weft/gpu.hpp>

inline const std::shared_ptr<weft::gpu::Device>& test_device(bool specialised = true) {
  static const std::shared_ptr<weft::gpu::Device> devices[] = {
      weft::gpu::open({.cache_folder = "", .specialise = false}),
      weft::gpu::open({.cache_folder = ""})};
  return devices[specialised ? 1 : 0];
}
