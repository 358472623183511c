// Runs a language model on token ids. python/weft/generator.py has the class that users see.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include <weft/generate.hpp>

#include "arrays.hpp"
#include "options.hpp"
#include "pool.hpp"

namespace bindings {

using Generator = Pool<weft::Generator>;

inline void make_generator(Generator* self, const std::filesystem::path& path,
                           const weft::LoadOptions& options, const weft::Context& context,
                           weft::Index context_length) {
  const auto make = [path, options, &context, context_length] {
    auto generator =
        std::make_unique<weft::Generator>(context, weft::detail::open_language_model(path, options),
                                          weft::GeneratorOptions{.context_length = context_length});
    generator->session().stop_when(on_interrupt());
    return generator;
  };
  new (self) Generator{make, true};
}

/// It gives None, unless the tokens' logits are wanted.
inline nb::object feed(Generator& self, const std::vector<weft::Index>& tokens, bool wants_logits) {
  const auto generator = self.borrow();
  if (!wants_logits) {
    without_gil([&] { generator->feed(tokens); });
    return nb::none();
  }
  weft::AnyTensor logits{
      weft::TensorDesc{DType::f32, {tokens.size(), generator->vocabulary_size()}}};
  without_gil([&] { generator->feed(tokens, logits.view().as<float>()); });
  return to_numpy(std::move(logits));
}

/// Chooses the next token, and adds it to the sequence.
inline weft::Index step(Generator& self, weft::Sampler& sample) {
  const auto generator = self.borrow();
  return without_gil([&] {
    const weft::Index token = sample(generator->logits());
    generator->feed({&token, 1});
    return token;
  });
}

inline nb::object next_logits(Generator& self) {
  const auto generator = self.borrow();
  const std::span<const float> logits = generator->logits();
  return to_numpy(weft::AnyTensor{weft::TensorView<const float>{logits.data(), {logits.size()}}});
}

inline void bind_generator(nb::module_& module) {
  nb::class_<weft::Sampler>(module, "Sampler")
      .def("__init__", [](weft::Sampler* self, double temperature, weft::Index top_k, double top_p,
                          std::uint64_t seed) {
        new (self) weft::Sampler{{temperature, top_k, top_p, seed}};
      });
  nb::class_<Generator>(module, "Generator")
      .def("__init__", &make_generator, nb::keep_alive<1, 4>())
      .def("feed", &feed)
      .def("step", &step)
      .def("logits", &next_logits)
      .def("truncate", [](Generator& self, weft::Index kept) { self.borrow()->truncate(kept); })
      .def("length", [](Generator& self) { return self.borrow()->length(); })
      .def("context_length", [](Generator& self) { return self.borrow()->context_length(); })
      .def("vocabulary_size", [](Generator& self) { return self.borrow()->vocabulary_size(); })
      .def("explain", [](Generator& self) { return self.borrow()->session().explain(); });
}

}  // namespace bindings
