// One random problem: its operands in guarded memory, with any strides, and its tolerance.
//
// tests/hashes.txt needs every compiler to make the same samples. So only one of a call's arguments
// may draw a number, and a product that is added to anything must be exact or unfused().
#pragma once

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

#include <weft/operators.hpp>

#include "guarded.hpp"

class Sample {
 public:
  Random random;
  bool integers;  ///< Small ones, on which sums of products are exact.
  bool large;     ///< Enough work for several threads.
  unsigned seed;
  const weft::Contract* contract = nullptr;  ///< Of the operator that the sample is for.

  std::vector<weft::InputView> inputs;
  std::vector<weft::OutputView> outputs;
  std::list<GuardedTensor> output_memory;
  weft::Attributes attributes;
  weft::testing::Tolerance tolerance;
  weft::testing::Tolerance winograd_tolerance;

  bool reads_output = false;
  bool contiguous = false;  ///< Otherwise the operands get random strides.

  Sample(unsigned number, bool is_large)
      : random{number}, integers{random.one_in(2)}, large{is_large}, seed{number} {}

  /// Values in [-range, range], in memory that cannot be written.
  void add_input(const weft::Shape& shape, weft::Layout layout = weft::Layout::plain,
                 float range = 1) {
    add_values({weft::DType::f32, shape, layout}, [&] { return value(range); });
  }

  /// Bytes take their whole range, or half of it in every third sample, and its ends often.
  void add_input(weft::DType dtype, const weft::Shape& shape,
                 weft::Layout layout = weft::Layout::plain) {
    add_values({dtype, shape, layout}, [&]() -> double {
      if (is_floating(dtype)) {
        return value(1);
      }
      const Index cut = seed % 3 == 0 && inputs.size() == 1 ? 64 : 0;
      const Index byte =
          random.one_in(4) ? random.among({cut, 255 - cut}) : random.between(cut, 255 - cut);
      return static_cast<double>(dtype == weft::DType::u8 ? byte : byte - 128);
    });
  }

  template <class Next>
  void add_values(const weft::TensorDesc& like, const Next& next) {
    const weft::TensorDesc desc = describe(like, true);
    const GuardedTensor& tensor = input_memory_.emplace_back(desc, random.one_in(2));
    tensor.fill(next);
    tensor.pages.make_read_only();
    inputs.emplace_back(tensor.view);
  }

  /// Bytes whose order matters, so that none may be broadcast.
  template <class Next>
  void add_bytes(const weft::Shape& shape, const Next& next) {
    const bool was_exact = std::exchange(integers, false);
    add_values({weft::DType::u8, shape}, [&] { return static_cast<double>(next()); });
    integers = was_exact;
  }

  void add_output(const weft::Shape& shape, weft::Layout layout = weft::Layout::plain,
                  weft::DType dtype = weft::DType::f32) {
    const weft::TensorDesc desc = describe({dtype, shape, layout}, false);
    outputs.emplace_back(output_memory.emplace_back(desc, random.one_in(2)).view);
  }

  /// Adds the output that the contract infers from the inputs and attributes so far. Other tests
  /// hold the contracts to ONNX's.
  void add_inferred_output(int output = 0) {
    std::vector<weft::detail::Operand> operands{inputs.begin(), inputs.end()};
    operands.resize(std::max(operands.size(), weft::detail::parameter_count(contract->inputs)));
    const weft::Attributes checked = weft::detail::checked_attributes(*contract, attributes);
    const weft::TensorDesc y = contract->infer({operands, {}, checked.data()}, output);
    add_output(y.shape(), y.layout(), y.dtype());
  }

  /// A size at or next to a multiple of a vector, a tile or a block. Now and then 0.
  Index edge(Index most) {
    const Index centre =
        random.among({1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 384, 512, 1024});
    const Index size = centre + random.between(-1, 1);
    return size > most ? random.between(1, std::min<Index>(most, 40)) : size;
  }

  /// `shape`, with some axes made 1 and some leading ones left out.
  weft::Shape shrunk(const weft::Shape& shape) {
    weft::Shape result;
    for (auto axis = static_cast<int>(random.between(0, shape.rank())); axis < shape.rank();
         ++axis) {
      result.push_back(random.one_in(4) ? 1 : shape[axis]);
    }
    return result;
  }

  weft::Activation activation(bool may_apply = true) {
    const auto negate = [](std::span<float> values, const void* /*unused*/) noexcept {
      for (float& value : values) {
        value = -value;
      }
    };
    const weft::Activation choices[] = {{}, weft::Relu{}, weft::Clamp{-1, 2}, weft::Apply{negate}};
    return choices[random.between(0, may_apply ? 3 : 2)];
  }

  /// For sums of `depth` products of values in [-1, 1]: 2^-23 for each term, or nothing on
  /// integers.
  void tolerate_sums_of(Index depth) {
    tolerance.atol = integers ? 0 : static_cast<double>(depth + 4) * 0x1p-23;
  }

 private:
  weft::TensorDesc describe(const weft::TensorDesc& like, bool input) {
    if (contiguous) {
      return like;
    }
    // Broadcasting repeats one rounding error where the tolerances assume independent ones, so it
    // is tried on the exact samples.
    const bool may_broadcast = input && integers;
    return {like.dtype(), like.shape(), random_strides(random, like.shape(), may_broadcast),
            like.layout()};
  }

  float value(float range) {
    return integers ? static_cast<float>(random.between(-3, 3)) : range * random.real();
  }

  std::list<GuardedTensor> input_memory_;
};

inline weft::Shape followed_by(weft::Shape shape, std::initializer_list<Index> sizes) {
  for (const Index size : sizes) {
    shape.push_back(size);
  }
  return shape;
}
