// Contexts, and the options for loading a model.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <weft/exec/tuning.hpp>
#include <weft/graph/options.hpp>

#include "cli/backends.hpp"
#include "runtime/model_files.hpp"
#include "runtime/option_names.hpp"

namespace bindings {

namespace nb = nanobind;

inline weft::Limits limits_from(const std::map<std::string, weft::Index>& named) {
  weft::Limits limits;
  for (const auto& [name, amount] : named) {
    const auto [member, most] = choose(weft::detail::limit_names, "limits", name);
    if (amount < 0 || amount > most) {
      weft::fail({"the limit ", name, " can be 0 to ", most, ", not ", amount});
    }
    limits.*member = amount;
  }
  return limits;
}

inline weft::LoadOptions load_options(const std::map<std::string, weft::Index>& limits,
                                      const std::optional<std::string>& activations,
                                      const std::optional<std::string>& cache,
                                      const std::map<std::string, std::string>& bindings,
                                      bool past_and_present, std::vector<std::string> overridden,
                                      std::uint64_t seed) {
  weft::LoadOptions options{.limits = limits_from(limits),
                            .overridden = std::move(overridden),
                            .seed = seed,
                            .state = {.past_and_present = past_and_present}};
  if (activations) {
    options.block_activations =
        choose(weft::detail::block_activation_names, "activations", *activations);
  }
  if (cache) {
    options.state.cache_type = choose(weft::detail::cache_type_names, "cache", *cache);
  }
  for (const auto& [input, output] : bindings) {
    options.state.bindings.push_back({input, output});
  }
  return options;
}

inline void bind_options(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<weft::Context>(module, "Context")
      .def("__init__",
           [](weft::Context* self, int threads, const std::string& precision) {
             new (self) weft::Context{
                 {.threads = threads,
                  .precision = choose(weft::detail::precision_names, "precision", precision)}};
           })
      .def_prop_ro("has_device",
                   [](const weft::Context& self) { return self.registry().device() != nullptr; })
      .def("prefer_backend", &cli::prefer_backend)
      .def("load_tuning", &weft::load_tuning);

  const nb::class_<weft::LoadOptions> opaque{module, "LoadOptions"};
  module.def("load_options", &load_options, "limits"_a, "activations"_a.none(), "cache"_a.none(),
             "bindings"_a = nb::dict{}, "past_and_present"_a = false, "overridden"_a = nb::list{},
             "seed"_a = 0);
  module.def("usual_tuning_file", &weft::detail::usual_tuning_file);
}

}  // namespace bindings
