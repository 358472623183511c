// Runs a model on a dictionary of tensors. python/weft/session.py has the class that users see.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/exec/profile.hpp>

#include "arrays.hpp"
#include "pool.hpp"
#include "stored_model.hpp"

namespace bindings {

inline nb::object to_python(const weft::AnyValue& value) {
  if (!value.is_sequence()) {
    return value.is_tensor() ? to_numpy(weft::AnyTensor{value.tensor()}) : nb::none();
  }
  nb::list items;
  for (const weft::AnyValue& item : value.sequence()) {
    items.append(to_python(item));
  }
  return items;
}

class Session {
 public:
  Session(const StoredModel& stored, const weft::LoadOptions& options, const weft::Context& context,
          const weft::Sizes& sizes, weft::Index state_capacity)
      : model_{without_gil(
            [&] { return weft::detail::build_stored(stored.path, stored.stored, options); })},
        input_names_{names_of(manifest().inputs)},
        output_names_{names_of(manifest().outputs)},
        has_only_tensors_{std::ranges::all_of(manifest().inputs, &weft::Port::is_tensor) &&
                          std::ranges::all_of(manifest().outputs, &weft::Port::is_tensor)},
        sessions_{[this, &context, sizes, state_capacity] {
                    auto session = std::make_unique<weft::Session>(
                        model_.prepare(context, sizes, {.state_capacity = state_capacity}));
                    session->stop_when(on_interrupt());
                    return session;
                  },
                  options.state.past_and_present || !options.state.bindings.empty()} {}

  [[nodiscard]] const weft::Manifest& manifest() const { return model_.manifest(); }
  Pool<weft::Session>::Loan borrow() { return sessions_.borrow(); }

  nb::dict run(nb::handle inputs) {
    return has_only_tensors_ ? run_tensors(inputs) : run_values(inputs);
  }

  /// As JSON, and as a table.
  nb::tuple profile(nb::handle inputs, double seconds) {
    const std::vector<Borrowed> tensors = borrow_tensors(inputs);
    const auto session = borrow();
    const weft::Profile found =
        without_gil([&] { return weft::profile(*session, tensors, seconds); });
    return nb::make_tuple(format_json(found), to_string(found));
  }

 private:
  static std::vector<nb::str> names_of(const std::vector<weft::Port>& ports) {
    std::vector<nb::str> names;
    names.reserve(ports.size());
    for (const weft::Port& port : ports) {
      names.emplace_back(port.name.data(), port.name.size());
    }
    return names;
  }

  /// Calls `take(port, object)` for each input in turn. An optional one that is left out is None.
  template <class Take>
  void for_each_input(nb::handle inputs, const Take& take) const {
    const nb::dict given = as_dict(inputs);
    std::size_t found = 0;
    for (std::size_t i = 0; i < input_names_.size(); ++i) {
      const weft::Port& port = manifest().inputs[i];
      const nb::object object = nb::borrow(PyDict_GetItem(given.ptr(), input_names_[i].ptr()));
      if (!object.is_valid() && !port.is_optional) {
        refuse_unknown_names(given);
        refuse({"input \"", port.name, "\" is missing"});
      }
      found += object.is_valid() ? 1 : 0;
      try {
        take(port, object.is_valid() ? object : nb::none());
      } catch (const weft::Error& error) {
        weft::fail({"input \"", port.name, "\": ", error.what(), "; the model declares ", port});
      }
    }
    if (found != given.size()) {
      refuse_unknown_names(given);
    }
  }

  [[nodiscard]] nb::dict as_dict(nb::handle inputs) const {
    if (PyDict_Check(inputs.ptr())) [[likely]] {
      return nb::borrow<nb::dict>(inputs);
    }
    if (!nb::hasattr(inputs, "keys")) {
      refuse({"the inputs must be a dict, by name, not ", Py_TYPE(inputs.ptr())->tp_name});
    }
    nb::dict copy;
    copy.update(inputs);
    return copy;
  }

  void refuse_unknown_names(const nb::dict& given) const {
    for (const nb::handle name : given.keys()) {
      if (std::ranges::none_of(input_names_, [&](const nb::str& own) { return own.equal(name); })) {
        refuse({"there is no input named ", nb::repr(name).c_str()});
      }
    }
  }

  [[noreturn]] void refuse(std::initializer_list<weft::detail::MessagePart> why) const {
    weft::fail({weft::detail::join(why), "; the model takes ",
                weft::detail::describe_ports(manifest().inputs)});
  }

  [[nodiscard]] std::vector<Borrowed> borrow_tensors(nb::handle inputs) const {
    std::vector<Borrowed> tensors;
    tensors.reserve(input_names_.size());
    for_each_input(inputs, [&](const weft::Port& port, nb::handle object) {
      const bool is_absent = port.is_optional && object.is_none();
      tensors.push_back(is_absent ? Borrowed{} : Borrowed::for_reading(object, port.dtype));
    });
    return tensors;
  }

  nb::dict run_tensors(nb::handle inputs) {
    const std::vector<Borrowed> tensors = borrow_tensors(inputs);
    const auto session = borrow();
    std::vector<weft::AnyTensor> results = without_gil([&] { return session->run(tensors); });
    nb::dict outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      outputs[output_names_[i]] = to_numpy(std::move(results[i]));
    }
    return outputs;
  }

  /// A sequence is a list of tensors, and an optional that holds nothing is None.
  nb::dict run_values(nb::handle inputs) {
    std::vector<Borrowed> tensors;
    std::vector<weft::AnyValue> values;
    for_each_input(inputs, [&](const weft::Port& port, nb::handle object) {
      const auto value_of = [&](nb::handle tensor) {
        return weft::AnyValue{tensors.emplace_back(Borrowed::for_reading(tensor, port.dtype))};
      };
      if (port.is_optional && object.is_none()) {
        values.emplace_back();
      } else if (!port.is_sequence) {
        values.push_back(value_of(object));
      } else if (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr())) {
        std::vector<weft::AnyValue> items;
        for (const nb::handle item : object) {
          items.push_back(value_of(item));
        }
        values.push_back(weft::AnyValue::sequence_of(std::move(items)));
      } else {
        weft::fail({"it must be a list of tensors, not ", Py_TYPE(object.ptr())->tp_name});
      }
    });
    const auto session = borrow();
    const auto results = without_gil([&] { return session->run_values(values); });
    nb::dict outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      outputs[output_names_[i]] = to_python(results[i]);
    }
    return outputs;
  }

  weft::Model model_;
  std::vector<nb::str> input_names_;
  std::vector<nb::str> output_names_;
  bool has_only_tensors_;
  Pool<weft::Session> sessions_;
};

inline void bind_session(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Session>(module, "Session")
      .def(nb::init<const StoredModel&, const weft::LoadOptions&, const weft::Context&,
                    const weft::Sizes&, weft::Index>(),
           nb::keep_alive<1, 4>())
      .def("inputs", [](const Session& self) { return list_ports(self.manifest().inputs); })
      .def("outputs", [](const Session& self) { return list_ports(self.manifest().outputs); })
      .def("labels", [](const Session& self) { return self.manifest().labels; })
      .def("run", &Session::run, "inputs"_a.none())
      .def("profile", &Session::profile, "inputs"_a.none(), "seconds"_a)
      .def("explain", [](Session& self) { return self.borrow()->explain(); })
      .def("reset_state", [](Session& self) { self.borrow()->reset_state(); })
      .def("truncate_state",
           [](Session& self, weft::Index length) { self.borrow()->truncate_state(length); })
      .def("state_length", [](Session& self) { return self.borrow()->state_length(); })
      .def("state", [](Session& self, const std::string& name) {
        return to_python(self.borrow()->state(name));
      });
}

}  // namespace bindings
