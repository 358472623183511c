// From the -i options to a model's inputs.
//
// Both a name and a file may contain `=`, so -i is split where the model has such a name. If
// there are several such places, it is the one where the file exists.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <weft/core/any_value.hpp>
#include <weft/io/npy.hpp>

#include "messages.hpp"
#include "npz.hpp"
#include "runtime/model_files.hpp"
#include "usage_error.hpp"

namespace cli {

using Inputs = std::vector<weft::AnyTensor>;

/// NumPy makes float64 unless told otherwise, so that is converted for an FP32 input.
inline weft::AnyTensor suited_to(const weft::Port& port, weft::AnyTensor tensor,
                                 const std::string& origin) {
  if (port.dtype != weft::DType::f32 || tensor.desc().dtype() != weft::DType::f64) {
    return tensor;
  }
  note({origin, " holds float64; converted to f32"});
  weft::AnyTensor narrow{weft::TensorDesc{weft::DType::f32, tensor.shape()}};
  std::copy_n(tensor.view().as<double>().data(), tensor.count(), narrow.view().as<float>().data());
  return narrow;
}

/// Where each input is to be read from.
class InputFiles {
 public:
  /// The manifest is as it is stored, before the model is built.
  InputFiles(const weft::Manifest& manifest, const std::vector<std::string>& options,
             const weft::Limits& limits)
      : limits_{limits}, expected_{weft::detail::describe_ports(manifest.inputs)} {
    for (const auto* ports : {&manifest.inputs, &manifest.overridable}) {
      for (const weft::Port& port : *ports) {
        names_.insert(port.name);
        if (port.is_sequence) {
          sequences_.insert(port.name);
        }
      }
    }
    for (const std::string& option : options) {
      add(split(option));
    }
    for (const weft::Port& port : manifest.overridable) {
      if (sources_.contains(port.name)) {
        overridden_.push_back(port.name);
      }
    }
  }

  /// For LoadOptions.
  [[nodiscard]] const std::vector<std::string>& overridden() const { return overridden_; }

  /// An optional input that is not given holds nothing.
  [[nodiscard]] std::vector<weft::AnyValue> read(const std::vector<weft::Port>& ports) const {
    for (const weft::Port& port : ports) {
      if (!sources_.contains(port.name) && !port.is_optional) {
        weft::fail({"input \"", port.name, "\" is missing; the model takes ", expected_});
      }
    }
    std::vector<weft::AnyValue> values;
    for (const weft::Port& port : ports) {
      const auto source = sources_.find(port.name);
      values.push_back(source == sources_.end() ? weft::AnyValue{} : read(port, source->second));
    }
    return values;
  }

 private:
  /// One way to read an option. Without a name, it is an archive of named inputs.
  struct Reading {
    std::optional<std::string> name;
    std::string file;
  };

  struct Source {
    std::string file;
    std::shared_ptr<NpzFile> archive = nullptr;
    std::string array = {};
  };

  /// A sequence is an archive's arrays, as `numpy.savez(file, *tensors)` numbers them.
  [[nodiscard]] weft::AnyValue read(const weft::Port& port, const Source& source) const {
    const auto from_archive = [&](const std::string& array) {
      return suited_to(port, source.archive->read(array),
                       weft::detail::join({source.file, ": ", array}));
    };
    if (!port.is_sequence) {
      return source.archive != nullptr
                 ? from_archive(source.array)
                 : suited_to(port, weft::read_npy(source.file, limits_), source.file);
    }
    if (source.archive == nullptr || !source.array.empty()) {
      weft::fail({"input \"", port.name, "\" is a sequence, and needs a .npz file of its own"});
    }
    std::vector<weft::AnyValue> tensors;
    tensors.reserve(source.archive->names().size());
    for (std::size_t i = 0; i < source.archive->names().size(); ++i) {
      tensors.emplace_back(from_archive(numbered_array(i)));
    }
    return weft::AnyValue::sequence_of(std::move(tensors));
  }

  static bool has_file(const Reading& reading) {
    std::error_code ignored;
    return std::filesystem::exists(reading.file, ignored);
  }

  static std::string describe(const Reading& reading) {
    return reading.name ? "input \"" + *reading.name + "\" from " + reading.file
                        : "the inputs in " + reading.file;
  }

  [[nodiscard]] Reading split(const std::string& option) const {
    std::vector<Reading> readings;
    if (const Reading whole{{}, option};
        is_npz(option) && (has_file(whole) || option.find('=') == std::string::npos)) {
      readings.push_back(whole);
    }
    for (std::size_t i = 0; i < option.size(); ++i) {
      if (option[i] == '=' && names_.contains(option.substr(0, i))) {
        readings.push_back({option.substr(0, i), option.substr(i + 1)});
      }
    }
    if (readings.empty()) {
      const std::string name = option.substr(0, option.rfind('='));
      weft::fail({"the model has no input \"", name, "\"; it takes ", expected_});
    }
    if (std::ranges::any_of(readings, has_file)) {
      std::erase_if(readings, [](const Reading& reading) { return !has_file(reading); });
      if (readings.size() > 1) {
        throw UsageError{printable("-i " + option + " is ambiguous: it could mean " +
                                   describe(readings[0]) + ", or " + describe(readings[1]) +
                                   "; start the file with ./ to say which")};
      }
    }
    return readings.back();
  }

  void add(const Reading& reading) {
    const auto& [name, file] = reading;
    if (!is_npz(file)) {
      return add(*name, {file});
    }
    const auto archive = std::make_shared<NpzFile>(file, limits_);
    const std::set<std::string>& arrays = archive->names();
    if (name && sequences_.contains(*name)) {
      return add(*name, {file, archive});
    }
    if (name) {
      if (arrays.size() != 1 && !arrays.contains(*name)) {
        weft::fail({file, " holds ", arrays.size(), " arrays, and none is named \"", *name, "\""});
      }
      return add(*name, {file, archive, arrays.size() == 1 ? *arrays.begin() : *name});
    }
    std::vector<std::string> unused;
    for (const std::string& array : arrays) {
      if (names_.contains(array)) {
        add(array, {file, archive, array});
      } else {
        unused.push_back(array);
      }
    }
    if (!unused.empty()) {
      note({file, " holds \"", weft::detail::abridged(unused[0]), "\"",
            unused.size() > 1 ? weft::detail::join({" and ", unused.size() - 1, " more"}) : "",
            ", which the model does not take"});
    }
  }

  void add(const std::string& name, Source source) {
    if (!sources_.emplace(name, std::move(source)).second) {
      throw UsageError{"input \"" + printable(name) + "\" is given twice"};
    }
  }

  weft::Limits limits_;
  std::string expected_;
  std::set<std::string> names_;  // Of the inputs, and of the weights that an input may override.
  std::set<std::string> sequences_;
  std::map<std::string, Source> sources_;
  std::vector<std::string> overridden_;
};

}  // namespace cli
