// Defines what <weft/weft.h> declares.
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/foreign.hpp>

#include "model_files.hpp"
#include "option_names.hpp"

#pragma GCC visibility push(default)
#include <weft/weft.h>
#pragma GCC visibility pop

namespace weft::detail {
namespace {

DLDataType dlpack_type(DType dtype) {
  const auto bits = static_cast<std::uint8_t>(8 * size_of(dtype));
  return {static_cast<std::uint8_t>(dlpack_code(dtype)), bits, 1};
}

}  // namespace

/// A model's inputs or its outputs, as C sees them. It points into the manifest.
class PortList {
 public:
  explicit PortList(const std::vector<Port>& ports)
      : shapes_(ports.size()), symbols_(ports.size()) {
    for (std::size_t i = 0; const Port& port : ports) {
      if (port.shape) {
        for (const auto& [size, symbol] : *port.shape) {
          shapes_[i].push_back(symbol.empty() ? size : -1);
          symbols_[i].push_back(symbol.c_str());
        }
      }
      const int ndim = port.shape ? static_cast<int>(port.shape->size()) : -1;
      ports_.push_back({port.name.c_str(), dlpack_type(port.dtype), ndim, shapes_[i].data(),
                        symbols_[i].data()});
      ++i;
    }
  }

  [[nodiscard]] std::size_t size() const { return ports_.size(); }
  [[nodiscard]] const weft_port* find(std::size_t i) const {
    return i < size() ? &ports_[i] : nullptr;
  }

 private:
  std::vector<std::vector<std::int64_t>> shapes_;
  std::vector<std::vector<const char*>> symbols_;
  std::vector<weft_port> ports_;
};

}  // namespace weft::detail

struct weft_model {
  weft::Model model;
  weft::detail::PortList inputs{model.manifest().inputs};
  weft::detail::PortList outputs{model.manifest().outputs};
};

struct weft_session {
  weft::Context context;
  weft::Session session;
  // The latest run's, kept so that the next allocates nothing.
  std::vector<weft::OutputView> inputs;
  std::vector<weft::OutputView> outputs;

  weft_session(const weft::Model& model, const weft::ContextOptions& context_options,
               const weft::Sizes& sizes, const weft::SessionOptions& options)
      : context{context_options},
        session{model.prepare(context, sizes, options)},
        inputs(session.inputs().size()),
        outputs(session.outputs().size()) {}
};

namespace {

/// The caller's mistake, whichever function it was made in.
class BadArgument : public weft::Error {
 public:
  BadArgument(std::initializer_list<weft::detail::MessagePart> parts)
      : Error{weft::detail::join(parts)} {}
};

thread_local std::string last_message;
thread_local const char* last_error = "";

weft_status failure(weft_status status, const char* message) noexcept {
  try {
    last_message = message;
    last_error = last_message.c_str();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  }
  return status;
}

/// Does the work, and turns whatever it throws into a code. `refusal` is that of a weft::Error.
template <class Work>
weft_status guarded(weft_status refusal, const Work& work) noexcept try {
  work();
  return WEFT_OK;
} catch (const BadArgument& error) {
  return failure(WEFT_ERROR_ARGUMENT, error.what());
} catch (const weft::Error& error) {
  return failure(refusal, error.what());
} catch (const std::bad_alloc&) {
  return failure(WEFT_ERROR_MEMORY, "out of memory");
} catch (const std::exception& error) {
  return failure(WEFT_ERROR_SYSTEM, error.what());
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) {
    throw BadArgument{name, " is null"};
  }
  return pointer;
}

template <class T>
std::span<T> required(T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : required(first, name), count};
}

/// Where a function is to put its result, which is null until then.
template <class T>
T*& result_at(T** place, const char* name) {
  return *required(place, name) = nullptr;
}

/// A caller's struct may be from a later version, and longer, as long as it sets nothing new.
template <class Options>
Options read_options(const Options* given) {
  if (given == nullptr) {
    return {};
  }
  constexpr std::size_t largest_struct = 4096;
  if (given->size < sizeof(Options) || given->size > largest_struct) {
    throw BadArgument{"options.size is ", given->size, ", but must be the size of the struct"};
  }
  const std::span bytes{reinterpret_cast<const char*>(given), given->size};
  if (std::ranges::any_of(bytes.subspan(sizeof(Options)), [](char byte) { return byte != 0; })) {
    throw BadArgument{"the options are of a later C API than ", WEFT_API_VERSION};
  }
  return *given;
}

weft::LoadOptions load_options(const weft_load_options* given) {
  const weft_load_options asked = read_options(given);
  weft::LoadOptions options{.state = {.past_and_present = asked.past_and_present != 0}};
  for (const auto& [input, output] : required(asked.bindings, asked.binding_count, "bindings")) {
    options.state.bindings.push_back(
        {required(input, "a binding's input"), required(output, "a binding's output")});
  }
  return options;
}

weft::ContextOptions context_options(const weft_session_options& asked) try {
  if (asked.threads < WEFT_ALL_THREADS || asked.threads > weft::max_threads) {
    weft::fail({"threads is ", asked.threads, "; it can be 0 to ", weft::max_threads,
                ", or WEFT_ALL_THREADS"});
  }
  const int threads = static_cast<int>(std::max<std::int64_t>(asked.threads, 1));
  return {.threads = asked.threads == WEFT_ALL_THREADS ? weft::all_threads : threads,
          .precision = choose(weft::detail::precision_names, "precision",
                              asked.precision == nullptr ? "standard" : asked.precision)};
} catch (const weft::Error& error) {
  throw BadArgument{error.what()};
}

void check_count(const char* kind, const std::vector<weft::Port>& ports, std::size_t count) {
  if (count != ports.size()) {
    weft::fail({kind, "_count is ", count, ", but the model has ", ports.size()});
  }
}

/// `kind` is "input" or "output".
void view_tensors(const char* kind, const std::vector<weft::Port>& ports,
                  std::span<const DLTensor> tensors, std::vector<weft::OutputView>& views) {
  check_count(kind, ports, tensors.size());
  for (std::size_t i = 0; const DLTensor& tensor : tensors) {
    views[i] = weft::detail::within({kind, " \"", ports[i].name, "\""}, [&] {
      if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
        weft::fail({"its ndim is negative, or its shape is null"});
      }
      return weft::view_of(tensor);
    });
    ++i;
  }
}

void view_inputs(weft_session& session, const DLTensor* inputs, std::size_t count) {
  view_tensors("input", session.session.inputs(), required(inputs, count, "inputs"),
               session.inputs);
}

/// A tensor of weft's, which its new owner frees through DLPack.
struct ExportedTensor {
  weft::AnyTensor tensor;
  DLManagedTensor managed{};  // NOLINT(bugprone-invalid-enum-default-initialization)

  explicit ExportedTensor(weft::AnyTensor owned) : tensor{std::move(owned)} {
    const weft::TensorDesc& desc = tensor.desc();
    managed.dl_tensor = {.data = tensor.data(),
                         .device = {kDLCPU, 0},
                         .ndim = desc.rank(),
                         .dtype = weft::detail::dlpack_type(desc.dtype()),
                         .shape = const_cast<weft::Index*>(desc.shape().begin()),
                         .strides = const_cast<weft::Index*>(desc.strides().begin()),
                         .byte_offset = 0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensor* self) {
      delete static_cast<ExportedTensor*>(self->manager_ctx);
    };
  }
  ExportedTensor(const ExportedTensor&) = delete;
  ExportedTensor& operator=(const ExportedTensor&) = delete;
};

}  // namespace

int weft_api_version() {
  return WEFT_API_VERSION;
}

const char* weft_version() {
  return WEFT_VERSION;
}

const char* weft_last_error() {
  return last_error;
}

weft_status weft_model_load(const char* path, const weft_load_options* options,
                            weft_model** model) {
  return guarded(WEFT_ERROR_MODEL, [&] {
    weft_model*& result = result_at(model, "model");
    result =
        new weft_model{weft::detail::open_model(required(path, "path"), load_options(options))};
  });
}

weft_status weft_model_load_onnx(const void* bytes, size_t count, const weft_load_options* options,
                                 weft_model** model) {
  return guarded(WEFT_ERROR_MODEL, [&] {
    weft_model*& result = result_at(model, "model");
    const weft::LoadOptions asked = load_options(options);
    const auto file = required(static_cast<const std::byte*>(bytes), count, "bytes");
    result = new weft_model{
        weft::detail::build_stored({}, weft::detail::read_stored_onnx(file, asked.limits), asked)};
  });
}

void weft_model_free(weft_model* model) {
  delete model;
}

size_t weft_model_input_count(const weft_model* model) {
  return model == nullptr ? 0 : model->inputs.size();
}

size_t weft_model_output_count(const weft_model* model) {
  return model == nullptr ? 0 : model->outputs.size();
}

const weft_port* weft_model_input(const weft_model* model, size_t index) {
  return model == nullptr ? nullptr : model->inputs.find(index);
}

const weft_port* weft_model_output(const weft_model* model, size_t index) {
  return model == nullptr ? nullptr : model->outputs.find(index);
}

weft_status weft_session_prepare(const weft_model* model, const weft_session_options* options,
                                 weft_session** session) {
  return guarded(WEFT_ERROR_MODEL, [&] {
    weft_session*& result = result_at(session, "session");
    const weft_session_options asked = read_options(options);
    weft::Sizes sizes;
    for (const auto& [symbol, size] : required(asked.sizes, asked.size_count, "sizes")) {
      sizes[required(symbol, "a size's symbol")] = size;
    }
    result = new weft_session{required(model, "model")->model,
                              context_options(asked),
                              sizes,
                              {.state_capacity = asked.state_capacity}};
  });
}

void weft_session_free(weft_session* session) {
  delete session;
}

weft_status weft_session_run(weft_session* session, const DLTensor* inputs, size_t input_count,
                             const DLTensor* outputs, size_t output_count) {
  return guarded(WEFT_ERROR_RUN, [&] {
    view_inputs(*required(session, "session"), inputs, input_count);
    view_tensors("output", session->session.outputs(), required(outputs, output_count, "outputs"),
                 session->outputs);
    session->session.run(session->inputs, session->outputs);
  });
}

weft_status weft_session_run_allocating(weft_session* session, const DLTensor* inputs,
                                        size_t input_count, DLManagedTensor** outputs,
                                        size_t output_count) {
  return guarded(WEFT_ERROR_RUN, [&] {
    std::ranges::fill(required(outputs, output_count, "outputs"), nullptr);
    view_inputs(*required(session, "session"), inputs, input_count);
    check_count("output", session->session.outputs(), output_count);
    // The caller gets them all, or none.
    std::vector<std::unique_ptr<ExportedTensor>> results;
    for (weft::AnyTensor& result : session->session.run(session->inputs)) {
      results.push_back(std::make_unique<ExportedTensor>(std::move(result)));
    }
    std::ranges::transform(results, outputs,
                           [](auto& result) { return &result.release()->managed; });
  });
}

weft_status weft_session_reset_state(weft_session* session) {
  return guarded(WEFT_ERROR_RUN, [&] { required(session, "session")->session.reset_state(); });
}

weft_status weft_session_truncate_state(weft_session* session, int64_t length) {
  return guarded(WEFT_ERROR_ARGUMENT,
                 [&] { required(session, "session")->session.truncate_state(length); });
}

int64_t weft_session_state_length(const weft_session* session) {
  return session == nullptr ? 0 : session->session.state_length();
}

weft_status weft_session_copy_state(const weft_session* session, const char* name,
                                    DLManagedTensor** copy) {
  return guarded(WEFT_ERROR_ARGUMENT, [&] {
    DLManagedTensor*& result = result_at(copy, "copy");
    const weft::InputView state =
        required(session, "session")->session.state(required(name, "name"));
    if (state.desc().present()) {
      result = &(new ExportedTensor{weft::AnyTensor{state}})->managed;
    }
  });
}
