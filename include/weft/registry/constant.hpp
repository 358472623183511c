// A constant input and its packed forms, shared by every plan that uses it.
//
// The elements are let go as soon as a packed form can stand in for them. If another kernel then
// needs them, they are worked out again from that form, bit for bit, so no result depends on which
// kernel came first.
#pragma once

#include <atomic>
#include <cfenv>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include <weft/registry/kernel.hpp>
#include <weft/runtime/allocator.hpp>

namespace weft::detail {

class Constant;
using SharedConstant = std::shared_ptr<Constant>;

/// A constant is one input of one operator with fixed attributes, so a Packing and a precision
/// identify a form. Forms are made on first use, from any thread, and then never change.
class Constant {
 public:
  /// Refers to `source`, which must last as long as this does, or until detach().
  explicit Constant(const InputView& source, Allocator* allocator = nullptr)
      : desc_{source.desc()},
        source_{const_cast<void*>(source.data())},
        allocator_{allocator},
        copy_{allocator} {}

  /// Lets go of `owner` once a packed form can give the elements back, unless a kernel reads them.
  Constant(const InputView& source, std::shared_ptr<const void> owner) : Constant{source} {
    owner_ = std::move(owner);
  }

  Constant(const Constant&) = delete;
  Constant& operator=(const Constant&) = delete;
  ~Constant() {
    for (Form* form = forms_.load(); form != nullptr;) {
      delete std::exchange(form, form->next);
    }
  }

  /// Its data is null if only a packed form is kept.
  [[nodiscard]] Operand operand() const {
    Operand operand{desc_};
    operand.data = source_;
    operand.is_constant = true;
    return operand;
  }

  /// These two are for a constant that has not been packed.
  WEFT_ON_DEMAND
  [[nodiscard]] InputView source() const { return {source_.load(), desc_}; }
  WEFT_ON_DEMAND
  [[nodiscard]] SharedConstant viewed_as(const TensorDesc& desc) const {
    return std::make_shared<Constant>(InputView{source_.load(), desc}, owner_);
  }

  /// Before anything is packed.
  void keep_forms_in(std::shared_ptr<Allocator> memory) { for_forms_ = std::move(memory); }

  /// Packs before any plan asks, if the packing takes these elements. It must have an exact
  /// `unpack`. Should the first plan want another form, this one makes way for that.
  WEFT_ON_DEMAND
  bool pack_ahead(const Packing& packing, const Problem& problem) {
    if (const ByteCount bytes = packing.bytes(problem); bytes > 0) {
      unused_.reset(make_form(&packing, precision_for(packing, problem), bytes,
                              [&](void* to) { packing.pack(problem, to); }));
      origin_ = unused_.get();
    }
    return unused_ != nullptr;
  }

  /// Lets go of the source. It is copied, unless it has been packed ahead.
  void detach() {
    if (origin_ == nullptr) {
      copy_.reserve(larger(desc_.bytes(), 1));
      copy_elements({source_.load(), desc_}, copy_.data());
    }
    desc_ = {desc_.dtype(), desc_.shape(), desc_.layout()};
    source_ = copy_.data();
  }

  /// The elements as the descriptor lays them out.
  void* plain(const Problem& problem) {
    if (void* known = plain_) {
      return known;
    }
    const Lock lock{*this};
    if (origin_ == nullptr) {
      plain_ = source_.load();
    } else if (plain_ == nullptr) {
      plain_ =
          publish(make_form(nullptr, {}, desc_.bytes(), [&](void* to) { unpack(problem, to); }));
    }
    return plain_;
  }

  /// The packed form, or null if the packing leaves this input as it is.
  const void* packed(const Packing& packing, const Problem& problem) {
    const Precision precision = precision_for(packing, problem);
    const void* form = find_form(&packing, precision);
    const ByteCount bytes = form == nullptr ? packing.bytes(problem) : 0;
    if (bytes == 0) {
      return form;
    }
    const Lock lock{*this};
    if (const void* made_meanwhile = find_form(&packing, precision)) {
      return made_meanwhile;
    }
    if (unused_ != nullptr && unused_->packing == &packing && unused_->precision == precision) {
      return publish(unused_.release());
    }
    // Elements that are needed only for this are not kept.
    Buffer unpacked{allocator_};
    if (origin_ != nullptr) {
      unpacked.reserve(desc_.bytes());
      unpack(problem, unpacked.data());
    }
    void*& elements = problem.inputs[packing.input].data;
    elements = origin_ != nullptr ? unpacked.data() : source_.load();
    form = publish(
        make_form(&packing, precision, bytes, [&](void* to) { packing.pack(problem, to); }));
    stand_in(*forms_, problem, elements);
    elements = source_;
    return form;
  }

 private:
  struct Form {
    const Packing* packing;  // Null for the plain elements.
    Precision precision;
    Buffer bytes;
    Form* next;
  };

  /// One thread at a time makes a form. Finding one takes no lock.
  struct Lock {
    Constant& of;

    explicit Lock(Constant& constant) : of{constant} {
      while (of.is_busy_.test_and_set()) {
        of.is_busy_.wait(true);
      }
    }
    ~Lock() {
      of.is_busy_.clear();
      of.is_busy_.notify_all();
    }
  };

  static Precision precision_for(const Packing& packing, const Problem& problem) {
    const bool is_shared =
        packing.for_any_precision && !(packing.has_reproducible_form && problem.is_reproducible());
    return is_shared ? Precision{} : problem.precision;
  }

  void* find_form(const Packing* packing, Precision precision) const {
    for (const Form* form = forms_.load(); form != nullptr; form = form->next) {
      if (form->packing == packing && form->precision == precision) {
        return form->bytes.data();
      }
    }
    return nullptr;
  }

  template <class Fill>
  Form* make_form(const Packing* packing, Precision precision, ByteCount size, const Fill& fill) {
    Buffer bytes{for_forms_ != nullptr ? for_forms_.get() : allocator_};
    bytes.reserve(size == 0 ? 1 : size);
    fill(bytes.data());
    return new Form{packing, precision, std::move(bytes), nullptr};
  }

  void* publish(Form* form) {
    form->next = forms_;
    forms_ = form;
    return form->bytes.data();
  }

  /// Makes a new form the one that gives the elements back, if it can and that frees something.
  WEFT_COLD void stand_in(const Form& form, const Problem& problem, const void* elements) {
    const Packing& packing = *form.packing;
    const bool owns_source = owner_ != nullptr || copy_.data() != nullptr;
    const bool frees_memory =
        origin_ == nullptr
            ? owns_source && plain_ == nullptr
            : unused_ != nullptr || (corrections_.size() > 0 && packing.corrector == nullptr);
    const bool unpacks =
        packing.unpack != nullptr || (packing.only_moves && desc_.count() < INT32_MAX);
    if (!frees_memory || !unpacks) {
      return;
    }
    Buffer corrections{allocator_};
    if (packing.corrector != nullptr && !find_corrections(form, problem, elements, corrections)) {
      return;
    }
    corrections_ = std::move(corrections);
    origin_ = &form;
    source_ = nullptr;
    owner_ = nullptr;
    unused_ = nullptr;
    copy_ = Buffer{};
  }

  /// It gives false if they would save nothing.
  WEFT_COLD bool find_corrections(const Form& form, const Problem& problem, const void* elements,
                                  Buffer& corrections) const {
    if (!desc_.contiguous()) {
      return false;
    }
    Buffer scratch{allocator_};  // The elements as they come back, and then room for the result.
    scratch.reserve(2 * desc_.bytes());
    std::byte* room = scratch.data() + desc_.bytes();
    call_unpack(form, problem, scratch.data());
    const ByteCount size =
        form.packing->corrector->find(elements, scratch.data(), desc_.count(), room);
    if (size > 0) {
      corrections.reserve(size);
      std::memcpy(corrections.data(), room, corrections.size());
    }
    return size > 0;
  }

  /// Corrections hold only for the same bits, whatever rounding mode the caller has by then.
  WEFT_COLD static void call_unpack(const Form& form, const Problem& problem, void* to) {
    struct DefaultMode {
      std::fenv_t callers{};

      DefaultMode() {
        std::fegetenv(&callers);
        std::fesetenv(FE_DFL_ENV);
      }
      ~DefaultMode() { std::fesetenv(&callers); }
    };
    const DefaultMode mode;
    form.packing->unpack(problem, form.bytes.data(), to);
  }

  /// A packing that only moves elements shows where they went when it packs their numbers.
  WEFT_COLD void unpack(const Problem& problem, void* to) const {
    const Packing& packing = *origin_->packing;
    if (packing.unpack != nullptr) {
      call_unpack(*origin_, problem, to);
      if (packing.corrector != nullptr) {
        packing.corrector->apply(corrections_.data(), desc_.count(), to);
      }
      return;
    }
    auto* words = static_cast<std::uint32_t*>(to);
    for (Index i = 0; i < desc_.count(); ++i) {
      words[i] = static_cast<std::uint32_t>(i + 1);
    }
    Buffer numbers{allocator_};
    numbers.reserve(origin_->bytes.size());
    std::memset(numbers.data(), 0, numbers.size());
    void* const given = std::exchange(problem.inputs[packing.input].data, to);
    packing.pack(problem, numbers.data());
    problem.inputs[packing.input].data = given;
    for (std::size_t at = 0; at < numbers.size(); at += 4) {
      std::uint32_t number = 0;
      if (std::memcpy(&number, numbers.data() + at, 4); number != 0) {
        std::memcpy(words + number - 1, origin_->bytes.data() + at, 4);
      }
    }
  }

  TensorDesc desc_;
  std::atomic<void*> source_;
  Allocator* allocator_;
  std::shared_ptr<Allocator> for_forms_;  // If they have other memory than the rest.
  std::shared_ptr<const void> owner_;
  Buffer copy_;                        // The source, if this made it.
  const Form* origin_ = nullptr;       // The form that stands in for the source.
  Buffer corrections_;                 // What that lacks, if its packing rounds.
  std::unique_ptr<Form> unused_;       // The origin, while no plan has asked for it.
  std::atomic<void*> plain_{nullptr};  // Once a kernel reads the elements.
  std::atomic<Form*> forms_{nullptr};
  std::atomic_flag is_busy_;
};

/// A constant with its own copy of `source`, or null if that is absent.
WEFT_ON_DEMAND
inline SharedConstant copy_constant(const InputView& source, Allocator* allocator) {
  if (!source.desc().present()) {
    return nullptr;
  }
  SharedConstant constant{new Constant{source, allocator}};  // NOLINT(modernize-make-shared)
  constant->detach();
  return constant;
}

}  // namespace weft::detail
