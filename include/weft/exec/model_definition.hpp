// Defines what exec/model.hpp declares. This compiles the loader, the passes and the scheduler.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <weft/exec/model.hpp>
#include <weft/exec/runner.hpp>
#include <weft/formats/stored_model.hpp>
#include <weft/graph/builder_definition.hpp>
#include <weft/io/out_of_memory.hpp>
#include <weft/io/reader.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): with WEFT_RUNTIME, only one file includes this
namespace weft {

WEFT_API Model GraphBuilder::build(Manifest about) {
  detail::GraphAssembler& so_far = assembler();
  const auto spent = std::move(assembler_);
  return Model{std::make_shared<const detail::SegmentedGraph>(so_far.finish(std::move(about)))};
}

WEFT_API Model detail::build_model(const Families& families, StoredModel stored,
                                   const LoadOptions& options) {
  return refuse_if_out_of_memory([&] {
    lower(families, stored, options);
    GraphBuilder builder{families, options};
    return builder.build(add_stored_model(builder, std::move(stored)));
  });
}

WEFT_API Model load_model(const Families& families, const std::filesystem::path& folder,
                          const LoadOptions& options) {
  return detail::refuse_if_out_of_memory([&] {
    return detail::within({folder.string()}, [&] {
      return detail::build_model(
          families, detail::read_model(folder, options.limits, options.map_weights), options);
    });
  });
}

WEFT_API Model load_model(const Families& families, std::string_view manifest,
                          std::span<const std::byte> payload, const LoadOptions& options) {
  return detail::refuse_if_out_of_memory([&] {
    return detail::build_model(families, detail::read_model(manifest, payload, options.limits),
                               options);
  });
}

WEFT_API const Manifest& Model::manifest() const {
  return graph_->model->manifest;
}

WEFT_API Index Model::state_capacity() const {
  return graph_->model->state_capacity;
}

WEFT_API Sizes Model::sizes_for(std::span<const TensorDesc> inputs) const {
  detail::check_port_count("inputs", manifest().inputs, inputs.size());
  Sizes sizes = detail::all_symbols(manifest(), detail::unknown_size);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const Port& port = manifest().inputs[i]; port.is_tensor() || inputs[i].present()) {
      detail::match_port("input", port, inputs[i], sizes, graph_->model->has_hints());
    }
  }
  std::erase_if(sizes, [](const auto& symbol) { return symbol.second < 0; });
  return sizes;
}

WEFT_API Session Model::prepare(ContextRef context, const Sizes& sizes,
                                const SessionOptions& options) const {
  Sizes all = detail::all_symbols(manifest(), 1);
  for (const auto& [symbol, size] : sizes) {
    if (!all.contains(symbol)) {
      std::string known;
      for (const Port& input : manifest().inputs) {
        detail::append(known, {"; ", input.name, " is ", input});
      }
      fail({"no input of the model has the symbol \"", symbol, "\"", known});
    }
    all[symbol] = size;
  }
  const bool is_guess = sizes.size() < all.size();
  return Session{
      std::make_unique<detail::Runner>(context, graph_, std::move(all), is_guess, options)};
}

}  // namespace weft
// NOLINTEND(misc-definitions-in-headers)
