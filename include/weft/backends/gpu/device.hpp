// An open device, with its memory, its programs and its queue. It plans and runs a Recipe:
//
//   plan   the recipe writes one or more programs for the problem, and the driver builds them
//   pack   a program's launch that rearranges a constant is made once, for all plans
//   run    the host's operands are copied over, the launches are queued, and results copied back
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/backends/gpu/built_program.hpp>
#include <weft/backends/gpu/host_copy.hpp>
#include <weft/backends/gpu/queue.hpp>
#include <weft/backends/gpu/recipe_book.hpp>
#include <weft/backends/gpu/resident_constants.hpp>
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
    const auto run = [](const Call& call) noexcept {
      const auto& planned = *static_cast<const DevicePlan*>(call.plan.state<const void*>());
      return planned.device->guarded([&] { return planned.device->run(planned, call); });
    };
    return recipes_.add(std::move(recipe), {.backend = "gpu", .run = run, .device = this});
  }

 private:
  using Binding = detail::gpu::Binding;
  using BuiltProgram = detail::gpu::BuiltProgram;
  using ListedRecipe = detail::gpu::ListedRecipe;
  using Location = detail::gpu::BufferPool::Location;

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
    return ListedRecipe::of(kernel).declines(problem, profile_);
  }

  [[nodiscard]] const char* defers(const Kernel& kernel, const Problem& problem) const override {
    const auto own = ListedRecipe::of(kernel).recipe.defers;
    return own == nullptr ? nullptr : own(problem, profile_);
  }

  const Kernel* variant(const Kernel& kernel, std::string_view name) override {
    return recipes_.variant_named(kernel, name);
  }

  std::vector<const Kernel*> neighbours(const Kernel& kernel, const Problem& problem) override {
    return recipes_.neighbours(kernel, problem, profile_);
  }

  std::shared_ptr<void> plan(const Kernel& kernel, Call& call, bool is_passing) override {
    using Fixes = ProgramBuilder::Fixes;
    const Fixes fixes = specialises_ && !is_passing ? Fixes::shapes : Fixes::nothing;
    auto programs = build_to_fit(compiler_, ListedRecipe::of(kernel), call, profile_, fixes);
    if (!programs) {
      ListedRecipe::of(kernel).is_too_large = true;
      return nullptr;
    }
    auto planned = std::make_shared<DevicePlan>(DevicePlan{this, std::move(*programs)});
    for (BuiltProgram& program : planned->programs) {
      fill_lasting_memory(program, call);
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

  /// Copies the program's tables over, and packs its constant, unless another plan has.
  void fill_lasting_memory(BuiltProgram& program, const Call& call) {
    const std::vector<Binding>& bindings = program.commands.bindings;
    program.lasting.resize(bindings.size());
    for (std::size_t i = 0; i < bindings.size(); ++i) {
      const Binding& binding = bindings[i];
      if (binding.kind == Binding::Kind::table) {
        const auto buffer = std::make_shared<detail::Buffer>(borrow(binding.bytes));
        copy_up({DType::u8, {binding.bytes}}, binding.content.data(), buffer->data());
        program.lasting[i] = {buffer, buffer->data()};
      } else if (binding.kind == Binding::Kind::packed && call.is_constant(binding.index)) {
        program.lasting[i] = constants_.packed(call.inputs[binding.index].data, binding.content,
                                               [&] { return pack(program, i, call); });
        program.is_packed = program.lasting[i] != nullptr;
      }
    }
  }

  /// Queues the launch that writes one binding's packed form. It gets no other memory but the
  /// input.
  detail::Buffer pack(const BuiltProgram& program, std::size_t packed, const Call& call) {
    const std::vector<Binding>& bindings = program.commands.bindings;
    detail::Buffer form = borrow(bindings[packed].bytes);
    std::vector<Location> arguments(bindings.size());
    arguments[packed] = locate(form.data());
    for (std::size_t i = 0; i < bindings.size(); ++i) {
      if (bindings[i].kind == Binding::Kind::input && bindings[i].index == bindings[packed].index) {
        detail::Buffer no_copy;
        arguments[i] = bring_over(operand_of(call, bindings[i]), true, no_copy);
      }
    }
    queue_launches(program, arguments, [](const auto& launch) { return launch.packs; });
    return form;
  }

  template <class IsWanted>
  void queue_launches(const BuiltProgram& program, std::span<const Location> arguments,
                      const IsWanted& is_wanted) {
    for (std::size_t i = 0; i < program.kernels.size(); ++i) {
      if (const detail::gpu::Launch& launch = program.commands.launches[i]; is_wanted(launch)) {
        queue_.launch(program.kernels[i], program.numbers.get(), arguments, launch.groups,
                      launch.items);
      }
    }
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
      if (program.lasting[i] != nullptr) {
        arguments[i] = locate(program.lasting[i].get());
      } else if (!binding.is_operand()) {
        scratch.push_back(borrow(binding.bytes));
        arguments[i] = locate(scratch.back().data());
      }
      if (binding.kind == Binding::Kind::fault) {
        fault = arguments[i];
        queue_.write(&fault_code, fault, sizeof fault_code);
      }
    }
    queue_launches(program, arguments,
                   [&](const auto& launch) { return !(launch.packs && program.is_packed); });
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
    const TensorDesc& desc = elements.desc();
    return constants_.copy_for(key, -desc.first_byte(), [&] {
      detail::Buffer copy = borrow(desc.span_bytes());
      copy_up(desc, elements.data(), copy.data() - desc.first_byte());
      return copy;
    });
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

  detail::gpu::RecipeBook recipes_;
  detail::gpu::ResidentConstants constants_;

  std::mutex mutex_;  // For the messages.
  std::set<std::string> messages_;
};

}  // namespace weft::gpu
