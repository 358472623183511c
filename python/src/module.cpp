// weft._weft, the compiled part of the Python package. python/weft/_weft.pyi has its signatures.
#include <exception>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "generator.hpp"
#include "kernels.hpp"
#include "session.hpp"

namespace {

namespace nb = nanobind;

/// A weft::Error becomes `type`. Its message may quote a file's bytes, which need not be UTF-8.
void translate(const std::exception_ptr& exception, void* type) {
  try {
    std::rethrow_exception(exception);
  } catch (const weft::Error& error) {
    std::string message = error.what();
    if (const std::string_view limit = weft::detail::limit_named_in(message); !limit.empty()) {
      weft::detail::append(message, {"; limits={\"", limit, "\": N} raises it"});
    }
    const nb::object text =
        bindings::owned(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
    PyErr_SetObject(static_cast<PyObject*>(type), text.ptr());
  }
}

int run_command(const std::vector<nb::bytes>& arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const nb::bytes& argument : arguments) {
    argv.push_back(const_cast<char*>(argument.c_str()));
  }
  argv.push_back(nullptr);
  return cli::run_command(static_cast<int>(arguments.size()), argv.data());
}

}  // namespace

NB_MODULE(_weft, module) {
  if (_import_array() < 0) {
    throw nb::python_error{};
  }
  const nb::object main_thread = nb::module_::import_("threading").attr("main_thread")();
  bindings::main_thread = nb::cast<unsigned long>(main_thread.attr("ident"));
  nb::set_leak_warnings(false);  // A session that a daemon thread holds at exit is no fault.

  module.attr("version") = WEFT_VERSION;
  module.attr("Error") = bindings::owned(PyErr_NewExceptionWithDoc(
      "weft.Error", "A model, a tensor or an option was refused.", PyExc_ValueError, nullptr));
  nb::register_exception_translator(translate, module.attr("Error").inc_ref().ptr());

  bindings::bind_options(module);
  bindings::bind_stored_model(module);
  bindings::bind_session(module);
  bindings::bind_generator(module);
  bindings::bind_kernels(module);
  module.def("run_command", &run_command);
}
