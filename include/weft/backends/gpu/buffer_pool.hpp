// A device's buffers. Each has a range of addresses that stands for it, and is kept for reuse.
#pragma once

#include <bit>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>

#include <weft/backends/gpu/device_profile.hpp>
#include <weft/backends/gpu/opencl.hpp>
#include <weft/core/integer.hpp>
#include <weft/platform/addresses.hpp>

namespace weft::detail::gpu {

/// A buffer may be handed out again while queued work still uses it, since the queue is in order.
class BufferPool {
 public:
  struct Place {
    cl_mem buffer = nullptr;
    Index offset = 0;
  };

  BufferPool(cl_context context, const weft::gpu::DeviceProfile& device)
      : context_{context},
        most_idle_bytes_{device.memory_bytes / 4},
        largest_bytes_{device.largest_buffer_bytes} {}

  void* take(std::size_t wanted) {
    // Eight sizes to a doubling waste little, and meet again often.
    const Index rounded = round_up(static_cast<Index>(wanted),
                                   larger(256, static_cast<Index>(std::bit_floor(wanted)) / 8));
    const Index bytes = rounded <= largest_bytes_ ? rounded : static_cast<Index>(wanted);
    const std::lock_guard lock{mutex_};
    if (const auto idle = idle_.find(bytes); idle != idle_.end()) {
      idle_bytes_ -= bytes;
      return idle_.extract(idle).mapped();
    }
    try {
      return add_block(bytes);
    } catch (const Error&) {
      drop_idle(0);
      return add_block(bytes);
    }
  }

  void give_back(void* address) noexcept {
    const std::lock_guard lock{mutex_};
    const Index bytes = blocks_.at(static_cast<std::byte*>(address)).bytes();
    idle_.emplace(bytes, static_cast<std::byte*>(address));
    idle_bytes_ += bytes;
    drop_idle(most_idle_bytes_);
  }

  /// Nothing if the address is not the pool's.
  [[nodiscard]] std::optional<Place> find(const void* address) const {
    const auto* byte = static_cast<const std::byte*>(address);
    const std::lock_guard lock{mutex_};
    auto block = blocks_.upper_bound(byte);
    if (block == blocks_.begin() ||
        !std::less{}(byte, (--block, block->first + block->second.bytes()))) {
      return {};
    }
    return Place{block->second.buffer.get(), byte - block->first};
  }

  /// In use or idle.
  [[nodiscard]] Index bytes() const {
    const std::lock_guard lock{mutex_};
    Index total = 0;
    for (const auto& [address, block] : blocks_) {
      total += block.bytes();
    }
    return total;
  }

 private:
  struct ReleaseAddresses {
    Index bytes;
    void operator()(void* first) const { release_addresses(first, bytes); }
  };

  struct Block {
    Owned<cl_mem> buffer;
    std::unique_ptr<void, ReleaseAddresses> addresses;

    [[nodiscard]] Index bytes() const { return addresses.get_deleter().bytes; }
  };

  void* add_block(Index bytes) {
    Block block{
        create({"allocate ", bytes, " bytes (it allows ", largest_bytes_, " in one buffer)"},
               cl().CreateBuffer, context_, CL_MEM_READ_WRITE, bytes, nullptr),
        {reserve_addresses(bytes), {bytes}}};
    auto* address = static_cast<std::byte*>(block.addresses.get());
    if (address == nullptr) {
      fail({"out of addresses for ", bytes, " bytes of a device's memory"});
    }
    blocks_.emplace(address, std::move(block));
    return address;
  }

  /// The largest go first.
  void drop_idle(Index bytes_left) {
    while (idle_bytes_ > bytes_left) {
      const auto largest = idle_.extract(std::prev(idle_.end()));
      idle_bytes_ -= largest.key();
      blocks_.erase(largest.mapped());
    }
  }

  cl_context context_;
  Index most_idle_bytes_;
  Index largest_bytes_;
  mutable std::mutex mutex_;
  std::map<const std::byte*, Block> blocks_;
  std::multimap<Index, std::byte*> idle_;
  Index idle_bytes_ = 0;
};

}  // namespace weft::detail::gpu
