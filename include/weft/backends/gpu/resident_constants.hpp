// A device's copies of constants, with the forms that its kernels have packed them into.
#pragma once

#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <weft/runtime/allocator.hpp>

namespace weft::detail::gpu {

/// A copy lasts for as long as some plan holds it, and so do all its forms.
class ResidentConstants {
 public:
  /// The address of the first element, which is `origin` bytes into the Buffer that `make()` gives.
  /// That is called only if there is no copy for `key`.
  template <class Make>
  std::shared_ptr<void> copy_for(const void* key, Index origin, const Make& make) {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<Resident> resident = by_key_[key].lock();
    if (resident == nullptr) {
      resident = std::make_shared<Resident>(Resident{make(), {}});
      by_key_[key] = by_address_[resident->elements.data() + origin] = resident;
      sweep(by_key_);
      sweep(by_address_);
    }
    return {resident, resident->elements.data() + origin};
  }

  /// A form of the copy at `address`, or null if that is none of these. `make()` gives its Buffer,
  /// the first time.
  template <class Make>
  std::shared_ptr<void> packed(const void* address, const std::string& form, const Make& make) {
    const std::lock_guard lock{mutex_};
    const std::shared_ptr<Resident> resident = by_address_[address].lock();
    if (resident == nullptr) {
      return nullptr;
    }
    if (!resident->forms.contains(form)) {
      resident->forms.emplace(form, make());
    }
    return {resident, resident->forms.at(form).data()};
  }

 private:
  struct Resident {
    Buffer elements;
    std::map<std::string, Buffer> forms;
  };
  using Entries = std::map<const void*, std::weak_ptr<Resident>>;

  /// Those of freed constants go only at powers of two, which keeps the cost linear.
  static void sweep(Entries& entries) {
    if (std::has_single_bit(entries.size())) {
      std::erase_if(entries, [](const auto& entry) { return entry.second.expired(); });
    }
  }

  std::mutex mutex_;
  Entries by_key_;
  Entries by_address_;
};

}  // namespace weft::detail::gpu
