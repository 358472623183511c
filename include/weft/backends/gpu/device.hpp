// An open device, with its memory, its programs and its queue. It plans and runs a Recipe:
//
//   plan   the recipe writes one or more programs for the problem, and the driver builds them
//   run    the host's operands are copied over, the launches are queued, and results copied back
#pragma once

#include <algorithm>
#include <forward_list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/backends/gpu/compiler.hpp>
#include <weft/backends/gpu/host_copy.hpp>
#include <weft/backends/gpu/queue.hpp>
#include <weft/backends/gpu/recipe.hpp>
#include <weft/registry/accelerator.hpp>

namespace weft::gpu {

/// gpu::open() makes one. Contexts and threads may share it, and then share its queue.
class Device final : public detail::Accelerator {
 public:
  struct Statistics {
    Index compiled_programs;
    Index loaded_programs;  ///< From the cache on disk.
    Index pool_bytes;       ///< In use, or kept for reuse.
  };

  Device(const detail::gpu::FoundDevice& found, bool specialises, detail::gpu::BinaryStore store)
      : profile_{found.profile},
        name_{to_string(profile_)},
        specialises_{specialises},
        context_{detail::gpu::create({"be opened"}, detail::gpu::cl().CreateContext, nullptr, 1,
                                     &found.id, nullptr, nullptr)},
        pool_{context_.get(), profile_},
        compiler_{context_.get(), found, std::move(store)},
        queue_{context_.get(), found.id} {}

  [[nodiscard]] const DeviceProfile& profile() const { return profile_; }
  [[nodiscard]] const char* name() const override { return name_.c_str(); }

  [[nodiscard]] Statistics statistics() const {
    const auto [compiled, loaded] = compiler_.counts();
    return {compiled, loaded, pool_.bytes()};
  }

  /// Waits for all that has been queued.
  void finish() { queue_.finish(); }

  /// By the device's clock, from the first launch or copy that `work` queues to the end of the
  /// last.
  template <class Work>
  double nanoseconds_for(const Work& work) {
    start_timing();
    work();
    return stop_timing();
  }

  /// The kernel that a registry lists for a recipe.
  Kernel kernel_for(Recipe recipe) {
    if (recipe.name.empty() || recipe.describe == nullptr) {
      fail({"a GPU kernel needs a name and a describe function"});
    }
    const std::lock_guard lock{mutex_};
    Recipe& kept = recipes_.emplace_front(std::move(recipe));
    const auto run = [](const Call& call) noexcept {
      const auto& planned = *static_cast<const DevicePlan*>(call.plan.state<const void*>());
      return planned.device->guarded([&] { return planned.device->run(planned, call); });
    };
    return {.name = kept.name.c_str(), .backend = "gpu", .run = run, .data = &kept, .device = this};
  }

 private:
  using Binding = detail::gpu::Binding;
  using Location = detail::gpu::BufferPool::Location;

  struct BuiltProgram {
    detail::gpu::Commands commands;
    std::vector<cl_kernel> kernels = {};  ///< One for each launch.
    detail::gpu::Owned<cl_mem> numbers = nullptr;
  };

  /// How a plan's programs use one operand.
  struct OperandUse {
    bool is_read = false;
    const Binding* last = nullptr;  ///< Its last binding, in the order in which the programs run.
  };

  struct DevicePlan {
    Device* device;
    std::vector<BuiltProgram> programs = {};
    std::vector<OperandUse> uses = {};  ///< By operand_number().
  };

  /// Counts through a call's inputs and then its outputs.
  static std::size_t operand_number(const Call& call, const Binding& binding) {
    return binding.kind == Binding::Kind::input ? binding.index
                                                : call.inputs.size() + binding.index;
  }

  static const detail::Operand& operand_of(const Call& call, const Binding& binding) {
    return (binding.kind == Binding::Kind::input ? call.inputs : call.outputs)[binding.index];
  }

  static const Recipe& recipe_of(const Kernel& kernel) {
    return *static_cast<const Recipe*>(kernel.data);
  }

  void* allocate(std::size_t bytes) override { return pool_.take(bytes); }
  void deallocate(void* memory, std::size_t /*bytes*/) noexcept override {
    pool_.give_back(memory);
  }

  [[nodiscard]] bool holds(const void* address) const override {
    return pool_.find(address).has_value();
  }

  void start_timing() override { queue_.start_timing(); }
  double stop_timing() override { return queue_.stop_timing(); }

  [[nodiscard]] const char* declines(const Kernel& kernel, const Problem& problem) const override {
    if (!profile_.has_f64 && detail::gpu::has_f64(problem)) {
      return "the device has no f64";
    }
    if (detail::gpu::has_operand(problem,
                                 [](DType type) { return detail::is_rare_integer(type); })) {
      return "GPU kernels do not take i16, u16, u32 or u64";
    }
    const auto own = recipe_of(kernel).declines;
    return own == nullptr ? nullptr : own(problem, profile_);
  }

  [[nodiscard]] const char* defers(const Kernel& kernel, const Problem& problem) const override {
    const auto own = recipe_of(kernel).defers;
    return own == nullptr ? nullptr : own(problem, profile_);
  }

  std::shared_ptr<void> plan(const Kernel& kernel, Call& call) override {
    using Fixes = ProgramBuilder::Fixes;
    ProgramBuilder builder{call, profile_, specialises_ ? Fixes::shapes : Fixes::nothing};
    if (std::ranges::any_of(call.outputs, [](const auto& y) { return y.desc.count() > 0; })) {
      recipe_of(kernel).describe(call, builder);
    }

    auto planned = std::make_shared<DevicePlan>(DevicePlan{this});
    for (detail::gpu::Program& program : builder.programs()) {
      planned->programs.push_back(build(kernel, std::move(program)));
    }
    planned->uses.resize(call.inputs.size() + call.outputs.size());
    Index scratch_bytes = 0;
    for (const BuiltProgram& program : planned->programs) {
      scratch_bytes = detail::larger(scratch_bytes, program.commands.scratch_bytes);
      for (const Binding& binding : program.commands.bindings) {
        if (binding.is_operand()) {
          OperandUse& use = planned->uses[operand_number(call, binding)];
          use = {use.is_read || binding.is_read, &binding};
        }
      }
    }
    call.plan.emplace<const void*>(planned.get());
    call.plan.device_workspace_bytes = scratch_bytes;
    return planned;
  }

  BuiltProgram build(const Kernel& kernel, detail::gpu::Program program) {
    BuiltProgram built{std::move(program.commands)};
    for (const detail::gpu::Launch& launch : built.commands.launches) {
      built.kernels.push_back(detail::within(
          {kernel.name}, [&] { return compiler_.kernel(program.text, launch.kernel); }));
    }
    if (std::vector<Index>& numbers = built.commands.numbers; !numbers.empty()) {
      built.numbers = detail::gpu::create(
          {"take a kernel's numbers"}, detail::gpu::cl().CreateBuffer, context_.get(),
          CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, numbers.size() * sizeof(Index), numbers.data());
    }
    return built;
  }

  /// An operand on the host has a copy on the device from its first program to its last. So a long
  /// list of operands is never there all at once.
  RunStatus run(const DevicePlan& planned, const Call& call) {
    std::vector<detail::Buffer> copies(planned.uses.size());
    for (const BuiltProgram& program : planned.programs) {
      const std::vector<Binding>& bindings = program.commands.bindings;
      std::vector<Location> arguments(bindings.size());
      for (std::size_t i = 0; i < bindings.size(); ++i) {
        if (bindings[i].is_operand()) {
          const std::size_t number = operand_number(call, bindings[i]);
          arguments[i] = bring_over(operand_of(call, bindings[i]), planned.uses[number].is_read,
                                    copies[number]);
        }
      }

      const RunStatus status = launch(program, arguments);

      for (const Binding& binding : bindings) {
        if (!binding.is_operand() || planned.uses[operand_number(call, binding)].last != &binding) {
          continue;
        }
        const detail::Buffer copy = std::move(copies[operand_number(call, binding)]);
        if (binding.kind == Binding::Kind::output && copy.data() != nullptr) {
          const detail::Operand& output = operand_of(call, binding);
          copy_down(output.desc, copy.data() - output.desc.first_byte(), output.data);
        }
      }
      if (!status.ok()) {
        return status;
      }
    }
    return {};
  }

  /// Where kernels find an operand, with the offset in elements. One on the host is given a `copy`,
  /// unless it has that already.
  Location bring_over(const detail::Operand& operand, bool is_read, detail::Buffer& copy) {
    const TensorDesc& desc = operand.desc;
    if (desc.count() == 0) {
      return {};
    }
    const bool is_on_host = !desc.on_device() && !holds(operand.data);
    if (is_on_host && copy.data() == nullptr) {
      copy = borrow(desc.span_bytes());
      if (is_read) {
        copy_up(desc, operand.data, copy.data() - desc.first_byte());
      }
    }
    Location location = locate(is_on_host ? copy.data() - desc.first_byte() : operand.data);
    location.offset /= size_of(desc.dtype());
    return location;
  }

  /// Fills in the arguments that are not operands, and queues the launches. It waits only for a
  /// program that can report a fault.
  RunStatus launch(const BuiltProgram& program, std::vector<Location>& arguments) {
    const detail::gpu::Commands& commands = program.commands;
    std::vector<detail::Buffer> scratch;
    Location fault;
    cl_int fault_code = 0;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Binding& binding = commands.bindings[i];
      if (!binding.is_operand()) {
        scratch.push_back(borrow(binding.bytes));
        arguments[i] = locate(scratch.back().data());
      }
      if (binding.kind == Binding::Kind::fault) {
        fault = arguments[i];
        queue_.write(&fault_code, fault, sizeof fault_code);
      }
    }
    for (std::size_t i = 0; i < program.kernels.size(); ++i) {
      queue_.launch(program.kernels[i], program.numbers.get(), arguments,
                    commands.launches[i].groups, commands.launches[i].items);
    }
    if (fault.buffer != nullptr) {
      queue_.read(fault, &fault_code, sizeof fault_code);
    }
    return {fault_code == 0 ? nullptr : commands.faults.at(fault_code - 1)};
  }

  /// Memory from the pool. It may be given back while work on it is still queued.
  detail::Buffer borrow(Index bytes) {
    detail::Buffer buffer{this};
    buffer.reserve(detail::larger(bytes, 1));
    return buffer;
  }

  std::shared_ptr<void> resident(const void* key, const InputView& elements) override {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<void> copy = constants_[key].lock();
    if (const TensorDesc& desc = elements.desc(); copy == nullptr) {
      const auto buffer = std::make_shared<detail::Buffer>(borrow(desc.span_bytes()));
      copy = {buffer, buffer->data() - desc.first_byte()};
      copy_up(desc, elements.data(), copy.get());
      constants_[key] = copy;
    }
    // Entries of freed constants are swept out only at powers of two, which keeps the cost linear.
    if (std::has_single_bit(constants_.size())) {
      std::erase_if(constants_, [](const auto& entry) { return entry.second.expired(); });
    }
    return copy;
  }

  RunStatus upload(const TensorDesc& desc, const void* from, void* to) noexcept override {
    return guarded([&] {
      copy_up(desc, from, to);
      return RunStatus{};
    });
  }
  RunStatus download(const TensorDesc& desc, const void* from, void* to) noexcept override {
    return guarded([&] {
      copy_down(desc, from, to);
      return RunStatus{};
    });
  }

  WEFT_COLD std::string locate_fault(const Contract& contract, const Problem& problem) override {
    std::vector<detail::Operand> inputs(problem.inputs.begin(), problem.inputs.end());
    std::vector<detail::Buffer> copies(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const TensorDesc& desc = inputs[i].desc;
      if (desc.count() > 0 && !is_floating(desc.dtype()) && holds(inputs[i].data)) {
        copies[i].reserve(desc.span_bytes());
        void* on_host = copies[i].data() - desc.first_byte();
        if (!download(desc, inputs[i].data, on_host).ok()) {
          return {};
        }
        inputs[i].data = on_host;
      }
    }
    return contract.locate_fault({inputs, problem.outputs, problem.attribute_data});
  }

  /// Any gaps between the elements go too.
  void copy_up(const TensorDesc& desc, const void* from, void* to) {
    if (desc.count() > 0) {
      queue_.write(static_cast<const std::byte*>(from) + desc.first_byte(),
                   locate(to, desc.first_byte()), desc.span_bytes());
    }
  }

  /// The host's gaps stay as they are.
  void copy_down(const TensorDesc& desc, const void* from, void* to) {
    if (desc.count() == 0) {
      return;
    }
    const Location first = locate(from, desc.first_byte());
    if (desc.span_bytes() == desc.bytes()) {
      return queue_.read(first, static_cast<std::byte*>(to) + desc.first_byte(), desc.span_bytes());
    }
    std::vector<std::byte> whole(desc.span_bytes());
    queue_.read(first, whole.data(), desc.span_bytes());
    detail::gpu::copy_between({whole.data() - desc.first_byte(), desc.with_device(false)},
                              {to, desc.with_device(false)});
  }

  [[nodiscard]] Location locate(const void* address, Index plus_bytes = 0) const {
    const auto location = pool_.find(address);
    if (!location) {
      fail({"a tensor is not on the device in use, ", name_});
    }
    return {location->buffer, location->offset + plus_bytes};
  }

  /// A run cannot throw, so the driver's refusal becomes its fault.
  template <class Work>
  RunStatus guarded(const Work& work) noexcept {
    try {
      return work();
    } catch (const std::exception& error) {
      const std::lock_guard lock{mutex_};
      return {messages_.emplace(error.what()).first->c_str()};
    }
  }

  DeviceProfile profile_;
  std::string name_;
  bool specialises_;
  detail::gpu::Owned<cl_context> context_;
  detail::gpu::BufferPool pool_;
  detail::gpu::Compiler compiler_;
  detail::gpu::Queue queue_;

  std::mutex mutex_;  // For the rest.
  std::forward_list<Recipe> recipes_;
  std::map<const void*, std::weak_ptr<void>> constants_;
  std::set<std::string> messages_;
};

}  // namespace weft::gpu
