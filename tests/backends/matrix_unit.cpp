// The AMX and VNNI kernels on scalar models of their instructions, so that their blocking, packing,
// tails and fall-backs are tested on every machine. The models follow Intel's pseudocode.
#include <array>
#include <cstring>

#include <weft/backends/cpu/conv/split.hpp>
#include <weft/backends/cpu/gemm/matmul_split.hpp>
#include <weft/backends/cpu/quantize/block_matmul_int8.hpp>
#include <weft/backends/cpu/quantize/quantized_conv.hpp>
#include <weft/backends/cpu/quantize/quantized_matmul.hpp>

#include "../ops/conv/samples.hpp"
#include "../ops/gemm/samples.hpp"
#include "../ops/quantize/samples.hpp"
#include "cpu/gemm/precision.hpp"
#include "differential.hpp"
#include "held_weights.hpp"

namespace {

namespace cpu = weft::detail::WEFT_TARGET;

struct ScalarUnit {
  static constexpr weft::Isa isa = cpu::isa;
  static constexpr const char* name = "model";

  static void start() { started = true; }
  static void stop() { started = false; }

  template <int R>
  static void zero() {
    std::memset(registers[R], 0, sizeof registers[R]);
  }

  template <int R, bool Streamed>
  static void load(const void* from, Index stride) {
    for (int row = 0; row < 16; ++row) {
      std::memcpy(registers[R][row], static_cast<const std::byte*>(from) + row * stride, 64);
    }
  }

  template <int R>
  static void store(void* to, Index stride) {
    for (int row = 0; row < 16; ++row) {
      std::memcpy(static_cast<std::byte*>(to) + row * stride, registers[R][row], 64);
    }
  }

  template <class Sum, int S, int A, int B>
  static void multiply() {
    if (!started) {
      std::abort();  // As the instruction would.
    }
    std::is_integral_v<Sum> ? add_bytes(registers[S], registers[A], registers[B])
                            : add_floats(registers[S], registers[A], registers[B]);
  }

  static std::uint32_t dot(std::uint32_t unsigned_bytes, std::uint32_t signed_bytes) {
    int sum = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      sum += static_cast<std::uint8_t>(unsigned_bytes >> shift) *
             static_cast<std::int8_t>(signed_bytes >> shift);
    }
    return static_cast<std::uint32_t>(sum);
  }

 private:
  using Register = std::uint32_t[16][16];

  static void add_bytes(Register& sums, const Register& a, const Register& b) {
    for (int m = 0; m < 16; ++m) {
      for (int k = 0; k < 16; ++k) {
        for (int n = 0; n < 16; ++n) {
          sums[m][n] += dot(a[m][k], b[k][n]);
        }
      }
    }
  }

  static float flushed(float value) { return std::abs(value) < FLT_MIN ? 0 : value; }

  /// The even and the odd products are added up apart, and then to the sum.
  static void add_floats(Register& sums, const Register& a, const Register& b) {
    const auto half = [](std::uint32_t word, int odd) {
      return flushed(std::bit_cast<float>(word >> 16 * odd << 16));
    };
    float right[16][32];
    for (int i = 0; i < 16 * 32; ++i) {
      right[i / 32][i % 32] = half(b[i / 32][i % 16], i / 16 % 2);
    }
    for (int m = 0; m < 16; ++m) {
      float partial[32] = {};
      for (int k = 0; k < 16; ++k) {
        const float left[] = {half(a[m][k], 0), half(a[m][k], 1)};
        for (int n = 0; n < 16; ++n) {
          partial[n] = flushed(partial[n] + left[0] * right[k][n]);
          partial[n + 16] = flushed(partial[n + 16] + left[1] * right[k][n + 16]);
        }
      }
      for (int n = 0; n < 16; ++n) {
        const float sum = std::bit_cast<float>(sums[m][n]) + flushed(partial[n] + partial[n + 16]);
        sums[m][n] = std::bit_cast<std::uint32_t>(flushed(sum));
      }
    }
  }

  static inline thread_local Register registers[8];
  static inline thread_local bool started = false;
};

struct ScalarBytes : cpu::ByteArithmetic {
  static cpu::Words multiply_accumulate(cpu::Words a, cpu::Words b, cpu::Words sum) {
    for (int lane = 0; lane < cpu::lanes; ++lane) {
      sum[lane] += ScalarUnit::dot(a[lane], b[lane]);
    }
    return sum;
  }
  static cpu::Words multiply_lanes(cpu::Words a, cpu::Words b, cpu::Words sum) {
    return multiply_accumulate(a, b, sum);
  }
};

template <int Bits>
using ScalarCodes = cpu::CodesBy<ScalarBytes>;

using cpu::operator+;  // NOLINT(misc-unused-using-decls): the lists below use it

constexpr auto real_kernels = cpu::bf16_split_kernels<ScalarUnit, float>() +
                              cpu::bf16_split_kernels<ScalarUnit, weft::Float16>() +
                              cpu::bf16_split_kernels<ScalarUnit, weft::BFloat16>() +
                              std::array{weft::detail::reference::matmul};
constexpr auto integer_kernels =
    cpu::byte_square_kernels<ScalarUnit>() +
    cpu::byte_kernels<cpu::streaming_gemv<ScalarBytes>, cpu::multiply_rows<ScalarBytes>,
                      weft::Isa::vnni>() +
    std::array{weft::detail::reference::matmul_integer};
constexpr auto conv_kernels =
    cpu::split_conv_kernels<ScalarUnit> + std::array{weft::detail::reference::conv};

template <class Family>
constexpr weft::Kernel on_the_unit =
    Family::template kernel<cpu::byte_square_strategy<ScalarUnit, 64>, 64, ScalarUnit::isa>();

constexpr weft::Kernel quantized_conv_kernels[] = {
    cpu::byte_depthwise_kernel<ScalarBytes, weft::Isa::vnni>(), on_the_unit<cpu::ByteIm2colKernels>,
    weft::detail::reference::quantized_conv};
constexpr weft::Kernel quantized_matmul_kernels[] = {on_the_unit<cpu::QuantizedMatmulKernels>,
                                                     weft::detail::reference::quantized_matmul};
constexpr auto block_kernels = cpu::leveled_kernels<ScalarCodes, weft::Isa::vnni>() +
                               std::array{weft::detail::reference::block_matmul};

}  // namespace

TEST_CASE("The matrix unit's kernels agree with the references on its model", "[matrix-unit]") {
  check_operator({&weft::detail::matmul_contract, real_kernels}, 320, 24);
  check_operator({&weft::detail::matmul_integer_contract, integer_kernels}, 206, 12);
  check_operator({&weft::detail::conv_contract, conv_kernels}, 100, 6);
  check_operator({&weft::detail::quantized_conv_contract, quantized_conv_kernels}, 120, 6);
  check_operator({&weft::detail::quantized_matmul_contract, quantized_matmul_kernels}, 96, 8);
  check_operator({&weft::detail::block_matmul_contract, block_kernels}, 64, 4);
}

TEST_CASE("Splitting keeps its precision's promises on the model", "[matrix-unit]") {
  CHECK(check_split_kernels({&weft::detail::matmul_contract, real_kernels}) == 2);
}

TEST_CASE("Split weights are their only copy, and come back exactly", "[matrix-unit]") {
  using weft::DType;
  const weft::Operator matmul{&weft::detail::matmul_contract, real_kernels};
  const weft::Operator conv{&weft::detail::conv_contract, conv_kernels};
  for (const int parts : {2, 3}) {
    const double most_extra = parts == 2 ? 0.27 : 0;
    check_held_once(matmul, real_kernels[parts - 2], {}, {DType::f32, {4, 600}},
                    {DType::f32, {600, 70}}, most_extra);
    check_held_once(matmul, real_kernels[parts - 2], weft::MatmulAttributes{.transpose_b = true},
                    {DType::f32, {4, 45}}, {DType::f32, {70, 45}}, most_extra);
    check_held_once(conv, conv_kernels[parts - 2], weft::ConvAttributes{.groups = 2},
                    {DType::f32, {1, 260, 5, 5}}, {DType::f32, {70, 130, 3, 3}}, most_extra);
  }
  check_held_once(matmul, real_kernels[3], {}, {DType::bf16, {4, 600}}, {DType::bf16, {600, 70}},
                  0);
}
