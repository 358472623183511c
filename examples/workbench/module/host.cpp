// The module's boundary with JavaScript: its tensors, its counted heap, and how a refusal leaves.
#include "host.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <emscripten/stack.h>

extern "C" {

/// JavaScript's function, which throws an Error with this text.
[[noreturn, clang::import_module("weft"), clang::import_name("refuse")]] void throw_in_host(
    const char* text, std::size_t length);

void _emscripten_stack_restore(std::uintptr_t pointer);
}

namespace {

/// Each tensor has this many unused elements on both sides, where the caller may keep canaries.
constexpr std::size_t margin = 16;

/// What the memory may grow to. The check keeps a size from wrapping around in 32 bits.
constexpr weft::Index largest_tensor_bytes = weft::Index{1} << 30;

std::vector<weft::TensorView<float>> tensors;
std::string last_refusal;
unsigned allocations_made = 0;
unsigned allocations_held = 0;

/// JavaScript's exception passes through the module's frames without running any of their code, so
/// the stack that they took is given back first.
[[noreturn]] void refuse(std::string_view message) {
  _emscripten_stack_restore(emscripten_stack_get_base());
  throw_in_host(message.data(), message.size());
}

void* try_allocate(std::size_t bytes, std::size_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) {
    return nullptr;
  }
  ++allocations_made;
  ++allocations_held;
  return memory;
}

void* allocate(std::size_t bytes, std::size_t alignment) {
  void* memory = try_allocate(bytes, alignment);
  if (memory == nullptr) {
    refuse("out of memory");
  }
  return memory;
}

void deallocate(void* memory) {
  allocations_held -= memory == nullptr ? 0 : 1;
  std::free(memory);
}

auto find_tensor(const char* operand, const float* address) {
  const auto found = std::ranges::find(tensors, address, &weft::TensorView<float>::data);
  if (found == tensors.end()) {
    weft::fail({operand, " is ", reinterpret_cast<std::uintptr_t>(address),
                ", which is not the address of a tensor"});
  }
  return found;
}

}  // namespace

/// No destructor runs after this, so the message is kept until the next one replaces it.
void weft::handle_failure(std::string&& message) {
  last_refusal = std::move(message);
  refuse(last_refusal);
}

// In place of the system libraries' three, which would link printf and import a way to write.
void std::__libcpp_verbose_abort(const char* format, ...) {
  refuse(format);
}

extern "C" void __cxa_pure_virtual() {
  __builtin_trap();
}

void* operator new(std::size_t bytes) {
  return allocate(bytes, __STDCPP_DEFAULT_NEW_ALIGNMENT__);
}

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return allocate(bytes, static_cast<std::size_t>(alignment));
}

void* operator new(std::size_t bytes, std::align_val_t alignment,
                   const std::nothrow_t& /*unused*/) noexcept {
  return try_allocate(bytes, static_cast<std::size_t>(alignment));
}

void operator delete(void* memory) noexcept {
  deallocate(memory);
}

void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  deallocate(memory);
}

namespace workbench {

const weft::TensorView<float>& tensor_at(const char* operand, const float* address) {
  return *find_tensor(operand, address);
}

weft::TensorView<float> optional_tensor_at(const char* operand, const float* address) {
  return address == nullptr ? weft::TensorView<float>{} : tensor_at(operand, address);
}

/// A contiguous FP32 tensor of zeros. Sizes past the rank are ignored.
WORKBENCH_EXPORT("create_tensor")
float* create_tensor(int rank, int size0, int size1, int size2, int size3) {
  if (rank < 0 || rank > 4) {
    weft::fail({"create_tensor: the rank is ", rank, ", but must be 0 to 4"});
  }
  const int sizes[] = {size0, size1, size2, size3};
  weft::Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(sizes[axis]);
  }
  const weft::TensorDesc desc{weft::DType::f32, shape};
  if (desc.bytes() > largest_tensor_bytes) {
    weft::fail({"create_tensor: ", desc, " is larger than 1 GiB"});
  }
  float* memory = new float[static_cast<std::size_t>(desc.count()) + 2 * margin]{};
  return tensors.emplace_back(memory + margin, desc).data();
}

WORKBENCH_EXPORT("destroy_tensor")
void destroy_tensor(float* address) {
  tensors.erase(find_tensor("destroy_tensor: the argument", address));
  delete[] (address - margin);
}

/// Since the module started, modulo 2^32.
WORKBENCH_EXPORT("allocations")
unsigned allocations() {
  return allocations_made;
}

WORKBENCH_EXPORT("live_allocations")
unsigned live_allocations() {
  return allocations_held;
}

}  // namespace workbench
