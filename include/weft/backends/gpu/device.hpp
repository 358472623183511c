// An open device: its memory, its programs and its queue, and how a Recipe is planned and run
// there.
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
      const Planned& planned = *static_cast<const Planned*>(call.plan.state<const void*>());
      return planned.device->guarded([&] { return planned.device->run(planned, call); });
    };
    return {.name = kept.name.c_str(), .backend = "gpu", .run = run, .data = &kept, .device = this};
  }

 private:
  using Binding = detail::gpu::Binding;
  using Place = detail::gpu::BufferPool::Place;

  struct Planned {
    Device* device;
    detail::gpu::Commands commands;
    std::vector<cl_kernel> kernels = {};  ///< For each launch.
    detail::gpu::Owned<cl_mem> numbers = nullptr;
  };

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
    const auto own = recipe_of(kernel).declines;
    return own == nullptr ? nullptr : own(problem, profile_);
  }

  [[nodiscard]] const char* defers(const Kernel& kernel, const Problem& problem) const override {
    const auto own = recipe_of(kernel).defers;
    return own == nullptr ? nullptr : own(problem, profile_);
  }

  std::shared_ptr<void> plan(const Kernel& kernel, Call& call) override {
    Source source{call, profile_, specialises_ ? Source::Fixes::shapes : Source::Fixes::nothing};
    if (std::ranges::any_of(call.outputs, [](const auto& y) { return y.desc.count() > 0; })) {
      recipe_of(kernel).describe(call, source);
    }
    auto planned = std::make_shared<Planned>(Planned{this, source.commands()});
    const std::string text = source.text();
    for (const detail::gpu::Launch& launch : planned->commands.launches) {
      planned->kernels.push_back(
          detail::within({kernel.name}, [&] { return compiler_.kernel(text, launch.kernel); }));
    }
    if (std::vector<Index>& numbers = planned->commands.numbers; !numbers.empty()) {
      planned->numbers = detail::gpu::create(
          {"take a kernel's numbers"}, detail::gpu::cl().CreateBuffer, context_.get(),
          CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, numbers.size() * sizeof(Index), numbers.data());
    }
    call.plan.emplace<const void*>(planned.get());
    call.plan.device_workspace_bytes = planned->commands.scratch_bytes;
    return planned;
  }

  /// Operands that are the host's are copied over, and its outputs back.
  RunStatus run(const Planned& planned, const Call& call) {
    std::vector<Place> places;
    std::vector<detail::Buffer> borrowed;
    std::vector<std::pair<const detail::Operand*, const void*>> results;
    const auto borrow = [&](Index bytes) {
      borrowed.emplace_back(this).reserve(detail::larger(bytes, 1));
      return borrowed.back().data();
    };
    Place fault;
    cl_int which_fault = 0;
    for (const Binding& binding : planned.commands.bindings) {
      if (binding.kind == Binding::Kind::scratch || binding.kind == Binding::Kind::fault) {
        places.push_back(place_of(borrow(binding.bytes)));
        if (binding.kind == Binding::Kind::fault) {
          queue_.write(&which_fault, fault = places.back(), sizeof which_fault);
        }
        continue;
      }
      const bool is_output = binding.kind == Binding::Kind::output;
      const detail::Operand& operand = (is_output ? call.outputs : call.inputs)[binding.index];
      const TensorDesc& desc = operand.desc;
      void* address = operand.data;
      if (desc.count() == 0) {
        places.emplace_back();
        continue;
      }
      if (!desc.on_device() && !holds(address)) {
        address = borrow(desc.span_bytes()) - desc.first_byte();
        if (binding.is_read) {
          copy_up(desc, operand.data, address);
        }
        if (is_output) {
          results.emplace_back(&operand, address);
        }
      }
      places.push_back(place_of(address));
      places.back().offset /= size_of(desc.dtype());
    }

    for (std::size_t i = 0; i < planned.kernels.size(); ++i) {
      const detail::gpu::Launch& launch = planned.commands.launches[i];
      queue_.launch(planned.kernels[i], planned.numbers.get(), places, launch.groups, launch.items);
    }
    for (const auto& [operand, address] : results) {
      copy_down(operand->desc, address, operand->data);
    }
    if (fault.buffer != nullptr) {
      queue_.read(fault, &which_fault, sizeof which_fault);
    }
    return {which_fault == 0 ? nullptr : planned.commands.faults.at(which_fault - 1)};
  }

  std::shared_ptr<void> resident(const void* key, const InputView& elements) override {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<void> copy = constants_[key].lock();
    if (const TensorDesc& desc = elements.desc(); copy == nullptr) {
      const auto buffer = std::make_shared<detail::Buffer>(this);
      buffer->reserve(detail::larger(desc.span_bytes(), 1));
      copy = {buffer, buffer->data() - desc.first_byte()};
      copy_up(desc, elements.data(), copy.get());
      constants_[key] = copy;
    }
    if (std::has_single_bit(constants_.size())) {  // Seldom enough to take linear time.
      std::erase_if(constants_, [](const auto& entry) { return entry.second.expired(); });
    }
    return copy;
  }

  RunStatus upload(const TensorDesc& desc, const void* from, void* to) noexcept override {
    return guarded([&] { return copy_up(desc, from, to), RunStatus{}; });
  }
  RunStatus download(const TensorDesc& desc, const void* from, void* to) noexcept override {
    return guarded([&] { return copy_down(desc, from, to), RunStatus{}; });
  }

  /// Any gaps between the elements go too.
  void copy_up(const TensorDesc& desc, const void* from, void* to) {
    if (desc.count() > 0) {
      queue_.write(static_cast<const std::byte*>(from) + desc.first_byte(),
                   place_of(to, desc.first_byte()), desc.span_bytes());
    }
  }

  /// The host's gaps stay as they are.
  void copy_down(const TensorDesc& desc, const void* from, void* to) {
    if (desc.count() == 0) {
      return;
    }
    const Place first = place_of(from, desc.first_byte());
    if (desc.span_bytes() == desc.bytes()) {
      return queue_.read(first, static_cast<std::byte*>(to) + desc.first_byte(), desc.span_bytes());
    }
    std::vector<std::byte> whole(desc.span_bytes());
    queue_.read(first, whole.data(), desc.span_bytes());
    detail::gpu::copy_between({whole.data() - desc.first_byte(), desc.with_device(false)},
                              {to, desc.with_device(false)});
  }

  [[nodiscard]] Place place_of(const void* address, Index bytes_on = 0) const {
    const auto place = pool_.find(address);
    if (!place) {
      fail({"a tensor is not on the device in use, ", name_});
    }
    return {place->buffer, place->offset + bytes_on};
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
