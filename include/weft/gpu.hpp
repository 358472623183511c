// Runs operators and models on a GPU, through OpenCL. Link weft::gpu. See docs/guide/gpu.md.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/backends/gpu/attention/attention.hpp>
#include <weft/backends/gpu/attention/kv_cache.hpp>
#include <weft/backends/gpu/attention/rotary_embedding.hpp>
#include <weft/backends/gpu/conv/conv.hpp>
#include <weft/backends/gpu/copy/copy.hpp>
#include <weft/backends/gpu/copy/indexing.hpp>
#include <weft/backends/gpu/elementwise/elementwise.hpp>
#include <weft/backends/gpu/gemm/matmul.hpp>
#include <weft/backends/gpu/norm/lines.hpp>
#include <weft/backends/gpu/pool/pool.hpp>
#include <weft/backends/gpu/quantize/block_matmul.hpp>
#include <weft/backends/gpu/reduce/reduce.hpp>
#include <weft/backends/gpu/resample/resize.hpp>
#include <weft/backends/gpu/tensor.hpp>
#include <weft/io/program_cache.hpp>
#include <weft/weft.hpp>

namespace weft::detail::gpu {

inline std::string setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only read
  return value == nullptr ? "" : value;
}

inline std::filesystem::path usual_cache_folder() {
  if (const std::string own = setting("WEFT_GPU_CACHE"); !own.empty()) {
    return own == "none" ? "" : own;
  }
  if (const std::filesystem::path caches = setting("XDG_CACHE_HOME"); !caches.empty()) {
    return caches / "weft";
  }
  const std::filesystem::path home = setting("HOME");
  return home.empty() ? home : home / ".cache" / "weft";
}

inline std::vector<Recipes> all_recipes() {
  std::vector<Recipes> all;
  for (const auto family :
       {matmul_recipes, conv_recipes, pool_recipes, elementwise_recipes, copy_recipes,
        reduce_recipes, line_recipes, attention_recipes, indexing_recipes, resize_recipes,
        rotary_recipes, kv_cache_recipes, block_recipes}) {
    std::ranges::move(family(), std::back_inserter(all));
  }
  return all;
}

}  // namespace weft::detail::gpu

namespace weft::gpu {

struct Options {
  /// Some text of the wanted device's name or driver. Of those that have it, a GPU comes first.
  std::string device = detail::gpu::setting("WEFT_GPU_DEVICE");
  /// For compiled programs. If it is empty, they are kept in memory only.
  std::filesystem::path cache_folder = detail::gpu::usual_cache_folder();
  /// Whether shapes are compiled in. That gives faster kernels, but a build for each new shape.
  bool specialise = true;
  /// Whether matmul may use NVIDIA's tensor cores. Those kernels have not yet run on hardware.
  bool tensor_cores = detail::gpu::setting("WEFT_GPU_TENSOR_CORES") == "1";
};

/// Refuses if there is no driver.
inline std::vector<DeviceProfile> devices() {
  std::vector<DeviceProfile> profiles;
  std::ranges::transform(detail::gpu::find_devices(), std::back_inserter(profiles),
                         &detail::gpu::FoundDevice::profile);
  return profiles;
}

/// Each has its own memory and its own queue. Refuses if there is none.
inline std::shared_ptr<Device> open(const Options& options = {}) {
  detail::gpu::FoundDevice found =
      detail::gpu::choose_device(detail::gpu::find_devices(), options.device);
  found.profile.has_tensor_cores = found.profile.has_tensor_cores && options.tensor_cores;
  detail::gpu::BinaryStore store;
  if (const detail::ProgramCache cache{options.cache_folder}; !options.cache_folder.empty()) {
    store = {std::bind_front(&detail::ProgramCache::load, cache),
             std::bind_front(&detail::ProgramCache::save, cache)};
  }
  return std::make_shared<Device>(found, options.specialise, std::move(store));
}

/// Puts a kernel of your own in front of the operator's others, on the context's device.
inline void add_kernel(Context& context, const Operator& op, Recipe recipe) {
  auto* device = static_cast<Device*>(context.registry().device());
  if (device == nullptr) {
    fail({"the context has no device for ", recipe.name, ": call gpu::install() first"});
  }
  context.registry().add(op, device->kernel_for(std::move(recipe)));
}

/// The whole program for c = a b with these tiles. Its first lines say how to launch it.
inline std::string matmul_source(const TensorDesc& a, const TensorDesc& b, const Tiles& tiles = {},
                                 const MatmulAttributes& attributes = {}) {
  if (const char* reason = detail::gpu::unless_valid(tiles)) {
    fail({"matmul_source: the tiles are ", detail::gpu::name_of(tiles), ", but ", reason});
  }
  if (const char* reason = detail::gpu::unless_builtin(attributes.activation)) {
    fail({"matmul_source: ", reason});
  }
  detail::Operand inputs[detail::parameter_count(detail::matmul_contract.inputs)] = {a, b};
  detail::Operand c;
  const Problem problem{inputs, {&c, 1}, &attributes};
  c = detail::infer_output(detail::matmul_contract, problem, 0);
  const DeviceProfile any_device{.work_group_size = detail::larger(tiles.items(), 256)};
  ProgramBuilder program{problem, any_device, ProgramBuilder::Fixes::everything};
  detail::gpu::add_product(program, detail::gpu::add_matmul_operands(program), tiles);
  std::string launches;
  for (const auto& [kernel, groups, items, packs] : program.commands().launches) {
    detail::append(launches,
                   {"// Launch ", kernel, " as ", groups, " groups of ", items, " items.\n"});
  }
  return launches + program.text();
}

struct Installed {
  std::shared_ptr<Device>
      device;           ///< Null if there is none. The context then goes on with the CPU.
  std::string message;  ///< Names the device, or says why there is none.
};

inline namespace WEFT_FRONT {

/// Adds the device's kernels to a context as back end "gpu", with priority 1.
inline void install(Context& context, const std::shared_ptr<Device>& device) {
  context.registry().set_device(device);
  std::vector<detail::gpu::Recipes> all = detail::gpu::all_recipes();
  if (device->profile().has_tensor_cores) {
    all.push_back(detail::gpu::tensor_core_recipes());
  }
  const std::vector<Operator> known = operators(context);
  for (const auto& [contract, recipes] : all) {
    for (std::size_t i = recipes.size(); i > 0; --i) {
      add_kernel(context, *std::ranges::find(known, contract, &Operator::contract), recipes[i - 1]);
    }
  }
  context.registry().set_priority("gpu", 1);
}

/// The same with the best device, if there is any.
[[nodiscard]] inline Installed install(Context& context, const Options& options = {}) {
  std::shared_ptr<Device> device;
  try {
    device = open(options);
  } catch (const Error& error) {
    return {nullptr, detail::join({"using the CPU: ", error.what()})};
  }
  install(context, device);
  return {device, detail::join({"using ", device->name()})};
}

}  // namespace WEFT_FRONT
}  // namespace weft::gpu
