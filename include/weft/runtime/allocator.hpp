// Where workspace, arenas and packed weights come from.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include <weft/core/tensor.hpp>
#include <weft/platform/process.hpp>

namespace weft {

/// A host's own memory. It must outlive everything made with it, and allow calls from any thread.
class Allocator {
 public:
  /// Memory aligned to 64 bytes, or null if there is none.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* memory, std::size_t bytes) noexcept = 0;

 protected:
  ~Allocator() = default;
};

namespace detail {

/// Uninitialised, aligned memory from the host's allocator or, if that is null, from operator new.
class Buffer {
 public:
  explicit Buffer(Allocator* allocator = nullptr) : allocator_{allocator} {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() {
    if (data_ != nullptr) {
      release();
    }
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Makes room for `bytes`. Growing discards the contents; failing to grow changes nothing.
  void reserve(ByteCount bytes) {
    if (bytes > size_) {
      grow(addressable(bytes));
    }
  }

 private:
  static std::align_val_t alignment_for(std::size_t bytes) {
    return std::align_val_t{bytes >= huge_page_bytes ? huge_page_bytes : alignment};
  }

  WEFT_COLD void grow(std::size_t bytes) {
    void* memory = allocator_ != nullptr
                       ? allocator_->allocate(bytes)
                       : ::operator new(bytes, alignment_for(bytes), std::nothrow);
    if (memory == nullptr) {
      fail({"out of memory: could not allocate ", bytes, " bytes"});
    }
    if (allocator_ == nullptr && bytes >= huge_page_bytes) {
      prefer_huge_pages(memory, bytes);
    }
    if (data_ != nullptr) {
      release();
    }
    data_ = static_cast<std::byte*>(memory);
    size_ = bytes;
  }

  WEFT_COLD void release() noexcept {
    if (allocator_ != nullptr) {
      allocator_->deallocate(data_, size_);
    } else {
      ::operator delete(data_, alignment_for(size_));
    }
  }

  void swap(Buffer& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  Allocator* allocator_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace detail
}  // namespace weft
