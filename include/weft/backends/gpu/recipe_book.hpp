// The recipes behind a device's kernels, and the variants of them that have tuned tiles.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <forward_list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/backends/gpu/gemm/tile_space.hpp>
#include <weft/backends/gpu/recipe.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::gpu {

/// What a GPU kernel's `data` points to.
struct ListedRecipe {
  Recipe recipe;
  std::optional<Tiles> tiles;  ///< A variant's.
  std::atomic<bool> is_too_large = false;

  ListedRecipe(Recipe its_recipe, const std::optional<Tiles>& its_tiles)
      : recipe{std::move(its_recipe)}, tiles{its_tiles} {}

  static ListedRecipe& of(const Kernel& kernel) { return *static_cast<ListedRecipe*>(kernel.data); }

  [[nodiscard]] const char* declines(const Problem& problem, const DeviceProfile& device) const {
    if (is_too_large) {
      return "its work-groups are too large for the driver";
    }
    if (tiles && !fits(*tiles, device, has_f64(problem))) {
      return "its tiles are too large for the device";
    }
    return recipe.declines == nullptr ? nullptr : recipe.declines(problem, device);
  }

  /// The result refers to the problem and the device.
  [[nodiscard]] ProgramBuilder describe(const Problem& problem, const DeviceProfile& device,
                                        ProgramBuilder::Fixes fixes) const {
    ProgramBuilder builder{problem, device, fixes, tiles};
    if (std::ranges::any_of(problem.outputs, [](const Operand& y) { return y.desc.count() > 0; })) {
      recipe.describe(problem, builder);
    }
    return builder;
  }
};

/// All that it gives lasts as long as it does. Threads may share it.
class RecipeBook {
 public:
  /// Gives `kernel` the recipe's name, and the recipe as its data.
  Kernel add(Recipe recipe, Kernel kernel) {
    if (recipe.name.empty() || recipe.describe == nullptr) {
      fail({"a GPU kernel needs a name and a describe function"});
    }
    const std::lock_guard lock{mutex_};
    ListedRecipe& listed = listed_.emplace_front(std::move(recipe), std::nullopt);
    kernel.name = listed.recipe.name.c_str();
    kernel.data = &listed;
    return kernel;
  }

  /// Null unless `name` is the kernel's own, a colon, and the name of some tiles.
  const Kernel* variant_named(const Kernel& kernel, std::string_view name) {
    const std::string prefix = join({kernel.name, ":"});
    if (!name.starts_with(prefix)) {
      return nullptr;
    }
    const std::optional<Tiles> tiles = tiles_named(std::string{name.substr(prefix.size())});
    return tiles ? &variant(kernel, *tiles) : nullptr;
  }

  /// None, unless the kernel has a product in tiles.
  std::vector<const Kernel*> neighbours(const Kernel& kernel, const Problem& problem,
                                        const DeviceProfile& device) {
    const std::optional<Tiles> own =
        ListedRecipe::of(kernel).describe(problem, device, ProgramBuilder::Fixes::nothing).tiles();
    std::vector<const Kernel*> found;
    if (own) {
      for (const Tiles& tiles : neighbours_of(shrunk(*own, device.work_group_size))) {
        if (fits(tiles, device, has_f64(problem))) {
          found.push_back(&variant(kernel, tiles));
        }
      }
    }
    return found;
  }

 private:
  /// It has its own copies of the names, because it may outlast the original's registry.
  struct Variant {
    ListedRecipe listed;
    std::string name;
    std::string backend;
    Kernel kernel;

    Variant(const Kernel& like, std::string its_name, const Tiles& tiles)
        : listed{ListedRecipe::of(like).recipe, tiles},
          name{std::move(its_name)},
          backend{like.backend},
          kernel{.name = name.c_str(),
                 .backend = backend.c_str(),
                 .run = like.run,
                 .data = &listed,
                 .device = like.device} {}
  };

  /// `kernel` may be a variant itself.
  const Kernel& variant(const Kernel& kernel, const Tiles& tiles) {
    const ListedRecipe& from = ListedRecipe::of(kernel);
    const std::string_view own = kernel.name;
    const std::string name =
        join({from.tiles ? own.substr(0, own.rfind(':')) : own, ":", name_of(tiles)});
    // Two contexts may each have a user's recipe of one name.
    const auto code = reinterpret_cast<std::uintptr_t>(from.recipe.describe);
    const std::lock_guard lock{mutex_};
    return variants_.try_emplace({name, code}, kernel, name, tiles).first->second.kernel;
  }

  std::mutex mutex_;
  std::forward_list<ListedRecipe> listed_;
  std::map<std::pair<std::string, std::uintptr_t>, Variant> variants_;
};

}  // namespace weft::detail::gpu
