// Builds a recipe's programs for one problem, with work-groups that the driver will launch.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <weft/backends/gpu/compiler.hpp>
#include <weft/backends/gpu/recipe_book.hpp>

namespace weft::detail::gpu {

struct BuiltProgram {
  Commands commands;
  std::vector<cl_kernel> kernels = {};  ///< One for each launch.
  Owned<cl_mem> numbers = nullptr;
  /// For each binding: its memory, if that outlasts a run, as a table's or packed weights' does.
  std::vector<std::shared_ptr<void>> lasting = {};
  bool is_packed = false;  ///< Whether the launch that packs has been made for good.
};

inline BuiltProgram build(Compiler& compiler, Program program) {
  BuiltProgram built{std::move(program.commands)};
  for (const Launch& launch : built.commands.launches) {
    built.kernels.push_back(compiler.kernel(program.text, launch.kernel));
  }
  if (std::vector<Index>& numbers = built.commands.numbers; !numbers.empty()) {
    built.numbers = create({"take a kernel's numbers"}, cl().CreateBuffer, compiler.context(),
                           CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, numbers.size() * sizeof(Index),
                           numbers.data());
  }
  return built;
}

/// The lowest of the driver's limits that a launch is past, or else a very high one.
inline Index unmet_limit(const Compiler& compiler, const BuiltProgram& program) {
  Index limit = largest_size;
  for (std::size_t i = 0; i < program.kernels.size(); ++i) {
    const Index most = compiler.most_items(program.kernels[i]);
    limit = most < program.commands.launches[i].items ? smaller(limit, most) : limit;
  }
  return limit;
}

/// Only once a kernel is built does the driver say how large its groups can be. If that is too
/// small, the recipe is asked again, as for a device with no larger ones. It gives nothing if the
/// recipe cannot follow.
inline std::optional<std::vector<BuiltProgram>> build_to_fit(Compiler& compiler,
                                                             const ListedRecipe& listed,
                                                             const Problem& problem,
                                                             DeviceProfile device,
                                                             ProgramBuilder::Fixes fixes) {
  while (device.work_group_size >= least_group_size) {
    std::vector<BuiltProgram> programs;
    Index limit = device.work_group_size;
    for (Program& program : listed.describe(problem, device, fixes).programs()) {
      for (const Launch& launch : program.commands.launches) {
        if (launch.items > device.work_group_size) {
          return {};
        }
      }
      programs.push_back(
          within({listed.recipe.name}, [&] { return build(compiler, std::move(program)); }));
      limit = smaller(limit, unmet_limit(compiler, programs.back()));
    }
    if (limit == device.work_group_size) {
      return programs;
    }
    device.work_group_size = limit;
  }
  return {};
}

}  // namespace weft::detail::gpu
