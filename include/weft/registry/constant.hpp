// A constant input and its packed forms, shared by every plan that uses it.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include <weft/registry/kernel.hpp>
#include <weft/runtime/allocator.hpp>

namespace weft::detail {

/// A constant is one input of one operator with fixed attributes, so a Packing and a precision
/// identify a form. Forms are made on first use, from any thread, and then never change.
class Constant {
 public:
  /// Refers to `source`, which must last as long as this does, or until detach().
  explicit Constant(const InputView& source, Allocator* allocator = nullptr)
      : operand_{source}, allocator_{allocator} {
    operand_.is_constant = true;
  }
  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;
  ~Constant() {
    for (Form* form = forms_.load(); form != nullptr;) {
      delete std::exchange(form, form->next);
    }
  }

  /// Its data is null if only a packed form is kept.
  [[nodiscard]] const Operand& operand() const { return operand_; }

  /// Until detach().
  [[nodiscard]] InputView source() const { return {operand_.data, operand_.desc}; }

  /// Lets go of the source. It is copied, unless a packed form can give it back.
  void detach() {
    const TensorDesc& desc = operand_.desc;
    const Form* packed = forms_.load();
    void* copy = nullptr;
    if (packed == nullptr || packed->packing->unpack == nullptr) {
      copy = add_form(nullptr, {}, static_cast<std::size_t>(desc.bytes()), [&](void* to) {
        copy_elements({operand_.data, desc}, to);
      });
    } else {
      origin_ = packed;
    }
    operand_.desc = {desc.dtype(), desc.shape(), desc.layout()};
    operand_.data = copy;
  }

  /// The elements as the descriptor lays them out.
  void* plain(const Problem& problem) {
    if (origin_ == nullptr) {
      return operand_.data;
    }
    void* known = find_form(nullptr, {});
    return known != nullptr
               ? known
               : add_form(nullptr, {}, static_cast<std::size_t>(operand_.desc.bytes()),
                          [&](void* to) {
                            origin_->packing->unpack(problem, origin_->bytes.data(), to);
                          });
  }

  /// The packed form, or null if the packing leaves this input as it is.
  const void* packed(const Packing& packing, const Problem& problem) {
    const Precision precision = packing.for_any_precision ? Precision{} : problem.precision;
    if (const void* known = find_form(&packing, precision)) {
      return known;
    }
    const std::size_t bytes = packing.bytes(problem);
    if (bytes == 0) {
      return nullptr;
    }
    // Elements that are needed only for this are not kept.
    Buffer unpacked{allocator_};
    void*& elements = problem.inputs[packing.input].data;
    elements = operand_.data;
    if (origin_ != nullptr) {
      unpacked.reserve(static_cast<std::size_t>(operand_.desc.bytes()));
      origin_->packing->unpack(problem, origin_->bytes.data(), elements = unpacked.data());
    }
    const void* form =
        add_form(&packing, precision, bytes, [&](void* to) { packing.pack(problem, to); });
    elements = operand_.data;
    return form;
  }

 private:
  struct Form {
    const Packing* packing;  // Null for the plain elements.
    Precision precision;
    Buffer bytes;
    Form* next;
  };

  void* find_form(const Packing* packing, Precision precision) const {
    for (const Form* form = forms_.load(); form != nullptr; form = form->next) {
      if (form->packing == packing && form->precision == precision) {
        return form->bytes.data();
      }
    }
    return nullptr;
  }

  /// Two threads may race to add one form. Both copies are kept, and are the same.
  template <class Fill>
  void* add_form(const Packing* packing, Precision precision, std::size_t size, const Fill& fill) {
    Buffer bytes{allocator_};
    bytes.reserve(size == 0 ? 1 : size);
    fill(bytes.data());
    auto* form = new Form{packing, precision, std::move(bytes), forms_.load()};
    while (!forms_.compare_exchange_weak(form->next, form)) {
    }
    return form->bytes.data();
  }

  Operand operand_;
  Allocator* allocator_;
  const Form* origin_ = nullptr;  // The form that stands in for a detached source.
  std::atomic<Form*> forms_{nullptr};
};

using SharedConstant = std::shared_ptr<Constant>;

/// A constant with its own copy of `source`, or null if that is absent.
WEFT_ON_DEMAND
inline SharedConstant copy_constant(const InputView& source, Allocator* allocator) {
  if (!source.desc().present()) {
    return nullptr;
  }
  SharedConstant constant{new Constant{source, allocator}};
  constant->detach();
  return constant;
}

}  // namespace weft::detail
