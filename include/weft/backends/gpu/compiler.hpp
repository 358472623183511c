// Builds programs for a device, each once.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include <weft/backends/gpu/discovery.hpp>

namespace weft::detail::gpu {

/// Keeps binaries between processes. Either function may be empty, and neither may throw.
struct BinaryStore {
  std::function<std::string(const std::string& key)> load;  ///< Empty if it has none.
  std::function<void(const std::string& key, const std::string& binary)> save;
};

class Compiler {
 public:
  struct Counts {
    Index compiled = 0;
    Index loaded = 0;
  };

  Compiler(cl_context context, const FoundDevice& device, BinaryStore store)
      : context_{context},
        device_{device.id},
        options_{device.profile.has_exact_division
                     ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                     : "-cl-std=CL1.2 -w"},
        key_prefix_{join({device.profile, "\n", options_, "\n"})},
        store_{std::move(store)} {}

  /// The kernel `name` of the program `text`. It lasts as long as the compiler.
  cl_kernel kernel(const std::string& text, const std::string& name) {
    const std::lock_guard lock{mutex_};
    auto found = programs_.find(text);
    if (found == programs_.end()) {
      found = programs_.emplace(text, Built{build(text), {}}).first;
    }
    Owned<cl_kernel>& kernel = found->second.kernels[name];
    if (kernel == nullptr) {
      kernel = create({"find the kernel ", name}, cl().CreateKernel, found->second.handle.get(),
                      name.c_str());
    }
    return kernel.get();
  }

  /// The most work-items that a group of this kernel can have. It may be fewer than the device
  /// allows others, as when the kernel takes many registers.
  [[nodiscard]] Index most_items(cl_kernel kernel) const {
    return static_cast<Index>(query<std::size_t>(cl().GetKernelWorkGroupInfo, kernel, device_,
                                                 CL_KERNEL_WORK_GROUP_SIZE));
  }

  [[nodiscard]] cl_context context() const { return context_; }

  [[nodiscard]] Counts counts() const {
    const std::lock_guard lock{mutex_};
    return counts_;
  }

 private:
  struct Built {
    Owned<cl_program> handle;
    std::map<std::string, Owned<cl_kernel>> kernels;
  };

  Owned<cl_program> build(const std::string& text) {
    if (store_.load) {
      if (Owned<cl_program> stored = from_binary(store_.load(key_prefix_ + text))) {
        ++counts_.loaded;
        return stored;
      }
    }
    const char* lines = text.c_str();
    Owned<cl_program> program =
        create({"take a program"}, cl().CreateProgramWithSource, context_, 1, &lines, nullptr);
    if (const cl_int code = build(program.get()); code != CL_SUCCESS) {
      fail({"the device could not build a kernel: ", error_name(code), "\n",
            query<std::string>(cl().GetProgramBuildInfo, program.get(), device_,
                               CL_PROGRAM_BUILD_LOG)});
    }
    ++counts_.compiled;
    if (store_.save) {
      std::string binary(
          query<std::size_t>(cl().GetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
      char* to = binary.data();
      if (cl().GetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof to, &to, nullptr) ==
          CL_SUCCESS) {
        store_.save(key_prefix_ + text, binary);
      }
    }
    return program;
  }

  cl_int build(cl_program program) const {
    return cl().BuildProgram(program, 1, &device_, options_, nullptr, nullptr);
  }

  /// Null if the driver does not take it.
  [[nodiscard]] Owned<cl_program> from_binary(const std::string& binary) const {
    if (binary.empty()) {
      return nullptr;
    }
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const std::size_t size = binary.size();
    Owned<cl_program> program{
        cl().CreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, nullptr)};
    if (program == nullptr || build(program.get()) != CL_SUCCESS) {
      return nullptr;
    }
    return program;
  }

  cl_context context_;
  cl_device_id device_;
  const char* options_;
  std::string key_prefix_;
  BinaryStore store_;
  mutable std::mutex mutex_;
  std::map<std::string, Built> programs_;
  Counts counts_;
};

}  // namespace weft::detail::gpu
