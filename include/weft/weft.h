// weft's C API: load a model, prepare a session, and run it on DLPack tensors. It is C99, and is in
// the library weft::runtime. docs/guide/c.md has an example.
//
// No function lets an exception out. One that fails gives a code and leaves its result null, and
// weft_last_error() then says why.
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*): this is C

/// It grows when something is added. Nothing is changed or taken away, so a program needs only
/// `weft_api_version() >= WEFT_API_VERSION`.
#define WEFT_API_VERSION 1

int weft_api_version(void);
const char* weft_version(void);  ///< The library's, such as "0.1.0".

typedef enum weft_status {
  WEFT_OK = 0,
  WEFT_ERROR_ARGUMENT = 1,  ///< A null pointer, or options that make no sense.
  WEFT_ERROR_MODEL = 2,     ///< The model cannot be read, or cannot be prepared as asked.
  WEFT_ERROR_RUN = 3,       ///< The tensors do not suit the model, or their data has a fault.
  WEFT_ERROR_MEMORY = 4,
  WEFT_ERROR_SYSTEM = 5  ///< Anything else, such as a thread that could not be started.
} weft_status;

/// Of this thread's latest failure, or "". It is valid until the thread's next one.
const char* weft_last_error(void);

// Each struct of options begins with its own size, so that later versions can add to it. Zero is
// every other member's default, and a null pointer stands for all the defaults:
//
//     weft_session_options options = {.size = sizeof options, .threads = 4};

/// An output that each run of a session hands to the next as an input.
typedef struct weft_state_binding {
  const char* input;
  const char* output;
} weft_state_binding;

typedef struct weft_load_options {
  size_t size;
  /// What is bound stays in each session, and is no longer among the inputs and outputs.
  const weft_state_binding* bindings;
  size_t binding_count;
  /// If not 0, it also binds each input `past...` to the output `present...`.
  int64_t past_and_present;
} weft_load_options;

/// It never changes, so threads may share it.
typedef struct weft_model weft_model;

/// From a .onnx file, a .gguf file or a model folder.
weft_status weft_model_load(const char* path, const weft_load_options* options, weft_model** model);

/// From the contents of a .onnx file, which are copied.
weft_status weft_model_load_onnx(const void* bytes, size_t count, const weft_load_options* options,
                                 weft_model** model);

/// Its sessions go on working. Null is ignored.
void weft_model_free(weft_model* model);

/// An input or an output, as the model declares it. It lasts as long as the model.
typedef struct weft_port {
  const char* name;
  DLDataType dtype;            ///< With 0 bits if it is not declared.
  int ndim;                    ///< -1 if the shape is not declared.
  const int64_t* shape;        ///< -1 on an axis whose size may vary,
  const char* const* symbols;  ///< which has its name here. The others have "".
} weft_port;

size_t weft_model_input_count(const weft_model* model);
size_t weft_model_output_count(const weft_model* model);

/// Null past the last.
const weft_port* weft_model_input(const weft_model* model, size_t index);
const weft_port* weft_model_output(const weft_model* model, size_t index);

typedef struct weft_symbol_size {
  const char* symbol;
  int64_t size;
} weft_symbol_size;

#define WEFT_ALL_THREADS (-1)

typedef struct weft_session_options {
  size_t size;
  int64_t threads;        ///< 0 is one thread.
  const char* precision;  ///< "strict", "standard" (the default), "fast" or "reproducible".
  /// Memory is reserved for inputs up to these sizes. Larger ones work too.
  const weft_symbol_size* sizes;
  size_t size_count;
  int64_t state_capacity;  ///< How many tokens a KV cache can hold.
} weft_session_options;

/// It has its own threads and memory, and serves one caller at a time.
typedef struct weft_session weft_session;

weft_status weft_session_prepare(const weft_model* model, const weft_session_options* options,
                                 weft_session** session);

/// Null is ignored.
void weft_session_free(weft_session* session);

/// Tensors are in the model's order, in the host's memory, and may have any strides. None is kept.
/// With contiguous ones, up to the prepared sizes, this allocates nothing.
weft_status weft_session_run(weft_session* session, const DLTensor* inputs, size_t input_count,
                             const DLTensor* outputs, size_t output_count);

/// For when the outputs' shapes are not known. Free each with its own `deleter`, at any time.
weft_status weft_session_run_allocating(weft_session* session, const DLTensor* inputs,
                                        size_t input_count, DLManagedTensor** outputs,
                                        size_t output_count);

/// Empties the caches, and makes any other state zeros, as it was at first.
weft_status weft_session_reset_state(weft_session* session);

/// Cuts the caches back to their first `length` tokens.
weft_status weft_session_truncate_state(weft_session* session, int64_t length);

/// How many tokens the caches hold.
int64_t weft_session_state_length(const weft_session* session);

/// By its input's name or its output's. It is null while no run has written it.
weft_status weft_session_copy_state(const weft_session* session, const char* name,
                                    DLManagedTensor** copy);

// NOLINTEND(modernize-*)

#ifdef __cplusplus
}
#endif

#endif
