// Memory in which a stray read or write does not go unnoticed.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <numeric>
#include <span>

#include <sys/mman.h>
#include <unistd.h>

#include <weft/runtime/allocator.hpp>

#include "tensors.hpp"

/// A NaN that no arithmetic makes.
inline constexpr std::uint32_t canary = 0x7FCA'FE00;

/// Pages filled with canaries, between two that may not be touched.
class GuardedPages {
 public:
  explicit GuardedPages(std::size_t bytes) : bytes_{(bytes / page() + 1) * page()} {
    void* mapping =
        mmap(nullptr, bytes_ + 2 * page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
      throw std::bad_alloc{};
    }
    first_ = static_cast<std::byte*>(mapping) + page();
    mprotect(first_, bytes_, PROT_READ | PROT_WRITE);
    // qemu 7.2 reads 16 bytes for the operand of a scalar fused multiply-add, which has 4 or 8.
    if (std::getenv("WEFT_TEST_EMULATED_FMA") != nullptr) {  // NOLINT(concurrency-mt-unsafe)
      mprotect(end(), page(), PROT_READ);
    }
    refill();
  }
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;
  ~GuardedPages() { munmap(first_ - page(), bytes_ + 2 * page()); }

  [[nodiscard]] std::byte* begin() const { return first_; }
  [[nodiscard]] std::byte* end() const { return first_ + bytes_; }
  void refill() const { std::ranges::fill(words(), canary); }
  void make_read_only() const { mprotect(first_, bytes_, PROT_READ); }

  /// How many words are no longer canaries.
  [[nodiscard]] Index written() const {
    return std::ssize(words()) - std::ranges::count(words(), canary);
  }

 private:
  static std::size_t page() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
  [[nodiscard]] std::span<std::uint32_t> words() const {
    return {reinterpret_cast<std::uint32_t*>(first_), bytes_ / 4};
  }

  std::size_t bytes_;
  std::byte* first_;
};

/// Each block starts out as canaries, and ends at a guard page as nearly as its alignment allows.
class GuardedAllocator final : public weft::Allocator {
 public:
  void* allocate(std::size_t bytes) override {
    const Block& block = blocks_.emplace_back(bytes);
    return block.data;
  }

  void deallocate(void* memory, std::size_t bytes) noexcept override {
    blocks_.remove_if(
        [&](const Block& block) { return block.data == memory && block.bytes == bytes; });
  }

  [[nodiscard]] std::size_t live_blocks() const { return blocks_.size(); }

  /// Whether the canaries around every block are as they were.
  [[nodiscard]] bool intact() const {
    return std::ranges::all_of(blocks_, [](const Block& block) {
      const auto untouched = [](const std::byte* from, const std::byte* to) {
        return std::all_of(reinterpret_cast<const std::uint32_t*>(from),
                           reinterpret_cast<const std::uint32_t*>(to),
                           [](std::uint32_t word) { return word == canary; });
      };
      return untouched(block.pages.begin(), block.data) &&
             untouched(block.data + (block.bytes + 3) / 4 * 4, block.pages.end());
    });
  }

 private:
  struct Block {
    explicit Block(std::size_t size)
        : bytes{size}, pages{size}, data{pages.end() - (size + 63) / 64 * 64} {}
    std::size_t bytes;
    GuardedPages pages;
    std::byte* data;
  };

  std::list<Block> blocks_;
};

/// Strides that a caller might have: mostly contiguous, but also padded, permuted, reversed or
/// spaced out and, if allowed, broadcast.
inline weft::Strides random_strides(Random& random, const weft::Shape& shape, bool may_broadcast) {
  std::vector<int> order(static_cast<std::size_t>(shape.rank()));
  std::iota(order.rbegin(), order.rend(), 0);
  const bool odd = random.one_in(3);
  if (odd && shape.rank() > 1 && random.one_in(2)) {
    std::swap(order[0], order[static_cast<std::size_t>(random.between(1, shape.rank() - 1))]);
  }
  weft::Strides strides = shape;
  Index stride = odd && random.one_in(5) ? 2 : 1;
  for (const int axis : order) {
    strides[axis] = odd && random.one_in(6) ? -stride : stride;
    if (odd && may_broadcast && random.one_in(10)) {
      strides[axis] = 0;
    }
    if (shape[axis] == 1 && random.one_in(4)) {
      strides[axis] = 12345;  // Which must mean nothing.
    }
    stride = stride * std::max<Index>(shape[axis], 1) +
             (odd && random.one_in(3) ? random.between(1, 5) : 0);
  }
  return strides;
}

/// A tensor whose lowest or highest byte touches a guard page, with canaries in all its gaps.
struct GuardedTensor {
  GuardedPages pages;
  weft::OutputView view;

  GuardedTensor(const weft::TensorDesc& desc, bool at_end)
      : pages{static_cast<std::size_t>(desc.span_bytes())},
        view{at_end ? pages.end() - desc.end_byte() : pages.begin() - desc.first_byte(), desc} {}

  template <class Next>
  void fill(Next next) const {
    const auto loop = weft::detail::elements_of(view.desc());
    for (Index i = 0; i < view.count(); ++i) {
      weft::detail::set_value_at(view.desc().dtype(), view.data(), loop.at(i)[0], next());
    }
  }

  /// Whether the gaps are as they were. The elements become canaries again.
  [[nodiscard]] bool only_elements_written() const {
    const auto loop = weft::detail::elements_of(view.desc());
    const Index size = size_of(view.desc().dtype());
    for (Index i = 0; i < view.count(); ++i) {
      std::byte* element = static_cast<std::byte*>(view.data()) + loop.at(i)[0] * size;
      for (std::byte* byte = element; byte != element + size; ++byte) {
        *byte = static_cast<std::byte>(canary >> (byte - pages.begin()) % 4 * 8);
      }
    }
    return pages.written() == 0;
  }
};
