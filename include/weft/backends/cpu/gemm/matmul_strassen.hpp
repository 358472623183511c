// One level of Strassen's algorithm, in Winograd's form, for very large products in `fast`.
//
// A, B and C are each cut into four quadrants, and seven products of their sums take the place of
// eight. The products are ordinary ones, which the loop nest runs. An odd last row or column is
// left to a thin product of its own. Making the sums while packing, as in Huang et al., "Strassen's
// Algorithm Reloaded", 2016, needs less workspace, but reads the operands more often and is slower.
//
// Rows that are half of M apart are added to each other, and so are columns. So an element's error
// depends on its partners too, which is why only `fast` allows it. The whole product is computed
// again in the usual way if a sum holds NaN or infinity, which would spread likewise, or if the
// sums are so large beside the result that their rounding would break `fast`'s bound.
#pragma once

#include <weft/backends/cpu/gemm/matmul_paired.hpp>

namespace weft::detail::WEFT_TARGET {

namespace strassen {

/// The quadrants, and room for one sum of A's and one of B's.
enum Name : std::uint8_t { a11, a12, a21, a22, b11, b12, b21, b22, c11, c12, c21, c22, s, t, none };

/// `result = x + sign * y`, or for a product `result = addend + sign * x y`.
struct Step {
  Name result;
  Name x;
  Name y;
  float sign;
  bool is_product = false;
  Name addend = none;
};

inline constexpr Step steps[] = {{s, a11, a21, -1},
                                 {t, b22, b12, -1},
                                 {c21, s, t, 1, true},  // P7
                                 {s, a21, a22, 1},
                                 {t, b12, b11, -1},
                                 {c22, s, t, 1, true},      // P5
                                 {c11, a11, b11, 1, true},  // P1
                                 {s, s, a11, -1},
                                 {t, b22, t, -1},
                                 {c12, s, t, 1, true, c11},  // P1 + P6
                                 {c21, c21, c12, 1},
                                 {c12, c12, c22, 1},
                                 {c22, c22, c21, 1},  // C22 is done
                                 {s, a12, s, -1},
                                 {c12, s, b22, 1, true, c12},  // P3
                                 {t, t, b21, -1},
                                 {c21, a22, t, -1, true, c21},    // P4
                                 {c11, a12, b21, 1, true, c11}};  // P2

/// How many times larger than a quadrant of C the products may be, by norm. With normally
/// distributed operands they are 3 times larger, and the error is 7e-7.
inline constexpr double most_cancellation = 16;

/// Part of an operand or of the workspace. Its rows are contiguous, unless it is the bias.
struct Part {
  float* data = nullptr;
  Matrix matrix;

  [[nodiscard]] WEFT_INLINE Part of(Range rows, Range columns) const {
    return {data == nullptr ? nullptr : data + matrix.offset(rows.begin, columns.begin),
            {rows.size, columns.size, matrix.row_stride, matrix.column_stride}};
  }
};

/// The workspace has s, t, and then what the steps need.
WEFT_INLINE Index sum_bytes(const Matrix& operand) {
  return round_up(operand.rows / 2 * (operand.columns / 2) * Index{sizeof(float)}, 64);
}

inline constexpr GemmStrategy without_pairs{.tiling = float_tiling,
                                            .pack_a = pack_rows<float>,
                                            .pack_b = pack_panels<float>,
                                            .b_type = DType::f32,
                                            .a_in_place = DType::f32,
                                            .b_depth_stride = nr<float>};

/// Runs the steps of one item of a batch.
class Runner {
 public:
  WEFT_INLINE Runner(const Call& call, const MatmulShape& shape)
      : call_{call},
        shape_{shape},
        workspace_{call.workspace + sum_bytes(shape.a) + sum_bytes(shape.b)} {}

  WEFT_COLD void run(const GemmOffsets& start) const {
    const auto whole = [&](int which, const Matrix& matrix) {
      const Operand& operand = gemm_operand(call_, which);
      return Part{
          operand.desc.present() ? static_cast<float*>(operand.data) + start[which] : nullptr,
          matrix};
    };
    const Part a = whole(gemm_matrix::a, shape_.a);
    const Part b = whole(gemm_matrix::b, shape_.b);
    const Part c = whole(gemm_matrix::c, shape_.c);
    const Part bias = whole(gemm_matrix::bias, shape_.extras[0]);
    const auto& attributes = call_.attributes<MatmulAttributes>();
    // The ordinary product with its epilogue, for some of C and the depth from `k` on.
    const auto finish = [&](Range rows, Range columns, Index k, const Part& so_far) {
      const Range depth{k, a.matrix.columns - k};
      multiply(a.of(rows, depth), b.of(depth, columns), c.of(rows, columns), attributes, so_far,
               bias.of(rows, columns));
    };

    const Range rows{0, c.matrix.rows};
    const Range columns{0, c.matrix.columns};
    if (!run_steps(a, b, c, attributes.alpha)) {
      return finish(rows, columns, 0, {});
    }
    const Range even_rows{0, rows.size & -2};
    const Range even_columns{0, columns.size & -2};
    const Activation& activation = attributes.activation;
    if (a.matrix.columns % 2 != 0 || bias.data != nullptr || activation.clamps() ||
        activation.has_function()) {
      finish(even_rows, even_columns, a.matrix.columns & -2, c);
    }
    finish({even_rows.size, rows.size % 2}, columns, 0, {});
    finish(even_rows, {even_columns.size, columns.size % 2}, 0, {});
  }

 private:
  /// Gives false if the result cannot be trusted.
  [[nodiscard]] WEFT_INLINE bool run_steps(const Part& a, const Part& b, const Part& c,
                                           double alpha) const {
    Part parts[none + 1];
    const Part* operands[] = {&a, &b, &c};
    for (int i = a11; i <= c22; ++i) {
      const Part& operand = *operands[i / 4];
      const Index rows = operand.matrix.rows / 2;
      const Index columns = operand.matrix.columns / 2;
      parts[i] = operand.of({i / 2 % 2 * rows, rows}, {i % 2 * columns, columns});
    }
    const auto like = [&](Name quadrant, Index offset) {
      const Matrix& matrix = parts[quadrant].matrix;
      return Part{reinterpret_cast<float*>(call_.workspace + offset),
                  {matrix.rows, matrix.columns, matrix.columns, 1}};
    };
    parts[s] = like(a11, 0);
    parts[t] = like(b11, sum_bytes(a.matrix));

    double most_squares[none] = {};  // For each place, of all the sums that it has held.
    for (const Step& step : steps) {
      if (step.is_product) {
        multiply(parts[step.x], parts[step.y], parts[step.result], {.alpha = alpha * step.sign},
                 parts[step.addend], {});
        continue;
      }
      const double squares = add(parts[step.x], parts[step.y], step.sign, parts[step.result]);
      if (!__builtin_isfinite(squares)) {
        return false;
      }
      most_squares[step.result] = __builtin_fmax(most_squares[step.result], squares);
    }
    // Errors go with the size that a product of such sums has when nothing in them cancels.
    const double of_products = alpha * alpha * most_squares[s] * most_squares[t] /
                               static_cast<double>(parts[s].matrix.columns);
    return of_products > 0 &&
           of_products <= most_cancellation * most_cancellation * most_squares[c22];
  }

  /// Plans a product of parts and runs it, as a call of its own. Planning allocates nothing.
  WEFT_COLD void multiply(const Part& a, const Part& b, const Part& c,
                          const MatmulAttributes& attributes, const Part& addend,
                          const Part& bias) const {
    // Of a descriptor, only the type is read.
    const auto operand = [&](const Part& part) {
      Operand copy = call_.inputs[part.data == nullptr ? gemm_matrix::residual : gemm_matrix::a];
      copy.data = part.data;
      return copy;
    };
    Operand inputs[] = {operand(a), operand(b), operand(bias), operand(addend)};
    Operand outputs[] = {operand(c)};
    Call call = call_;
    call.inputs = inputs;
    call.outputs = outputs;
    call.attribute_data = &attributes;
    call.workspace = workspace_;

    MatmulShape shape = shape_;
    shape.a = a.matrix;
    shape.b = b.matrix;
    shape.c = c.matrix;
    shape.extras[0] = bias.matrix;
    shape.extras[1] = addend.matrix;
    while (shape.batch.rank() > 0) {
      shape.batch.take_inner();
    }
    const bool pairs = unless_pairs_pay(shape, true) == nullptr;
    plan_with_shape(pairs ? paired_strategy<fast_pairing> : without_pairs, call, shape, call.plan);
    run_macro_tiles(call);
  }

  /// Gives the sum of the results' squares. Each row's is kept apart, so that threads change no
  /// bit.
  [[nodiscard]] WEFT_NOINLINE double add(const Part& x, const Part& y, float sign,
                                         const Part& result) const {
    const Index rows = result.matrix.rows;
    const double cycles = static_cast<double>(rows * result.matrix.columns) / 2;
    const int parts = parts_for(call_.plan.threads, rows, cycles);
    auto* of_rows = reinterpret_cast<float*>(workspace_);
    parallel_for(call_.executor, parts, rows, [&](Index begin, Index end, int /*part*/) {
      for (Index row = begin; row < end; ++row) {
        const float* of_x = x.data + row * x.matrix.row_stride;
        const float* of_y = y.data + row * y.matrix.row_stride;
        float* to = result.data + row * result.matrix.row_stride;
        Vec squares = splat(0);
        for_each_vector(result.matrix.columns, [&](Index i, int count) WEFT_INLINE_LAMBDA {
          const Vec sum =
              multiply_add(gather(of_y + i, 1, count), splat(sign), gather(of_x + i, 1, count));
          scatter(to + i, 1, sum, count);
          squares += sum * sum;
        });
        of_rows[row] = sum_of_lanes(squares);
      }
    });
    double total = 0;
    for (Index row = 0; row < rows; ++row) {
      total += of_rows[row];
    }
    return total;
  }

  const Call& call_;
  const MatmulShape& shape_;
  std::byte* workspace_;
};

inline RunStatus run(const Call& call) noexcept {
  const auto& shape = call.plan.state<MatmulShape>();
  for (Index item = 0; item < shape.batch.count(); ++item) {
    Runner{call, shape}.run(shape.batch.at(item));
  }
  return {};
}

WEFT_COLD inline void plan(const Problem& problem, KernelPlan& kernel_plan) {
  const auto& shape = kernel_plan.emplace<MatmulShape>(merged_shape(problem));
  // No product needs more than it would with the largest blocks.
  const Index kc = smaller(shape.a.columns + 1, paired_tiling.kc * 3 / 2);
  const auto packed_a_bytes = [&](const Tiling& tiling) {
    return tiling.a.bytes(kc, smaller(shape.a.rows, tiling.mc));
  };
  const Index part_bytes = larger(packed_a_bytes(paired_tiling), packed_a_bytes(float_tiling)) +
                           most_block_of_b_bytes + paired_tiling.profile_bytes(kc);
  const Index for_products = kernel_plan.threads * round_up(part_bytes, 64);
  const Index for_adding = larger(shape.a.rows, shape.b.rows) / 2 * Index{sizeof(float)};
  kernel_plan.workspace_bytes =
      sum_bytes(shape.a) + sum_bytes(shape.b) + larger(for_products, for_adding);
}

WEFT_COLD inline const char* declines(const Problem& problem) {
  if (problem.input(gemm_matrix::b).dtype() != DType::f32) {
    return for_other_types;
  }
  if (!allows(problem.precision, Precision::fast)) {
    return for_other_precisions;
  }
  // Either may be what C holds, and C is needed for the sums on the way.
  if (problem.input(gemm_matrix::residual).present() ||
      problem.attributes<MatmulAttributes>().beta != 0) {
    return "it adds only a bias";
  }
  const MatmulShape shape = merged_shape(problem);
  if (smaller(shape.a.columns, smaller(shape.c.rows, shape.c.columns)) < 2) {
    return "a size cannot be halved";
  }
  const bool has_contiguous_rows =
      shape.a.column_stride == 1 && shape.b.column_stride == 1 && shape.c.column_stride == 1;
  return has_contiguous_rows ? nullptr : "an operand's rows are not contiguous";
}

/// It saves an eighth of the multiplications, and at the least size the sums cost most of that. A
/// constant B is packed in each run, which other kernels do only once.
WEFT_COLD inline const char* defers(const Problem& problem) {
  const Index least_size = problem.is_constant(gemm_matrix::b) ? 2560 : 1536;
  const MatmulShape shape = merged_shape(problem);
  const Index size = smaller(shape.a.columns, smaller(shape.c.rows, shape.c.columns));
  return size >= least_size ? nullptr : "it would not pay at this size";
}

inline constexpr KernelName name = cpu_name("matmul.f32.strassen");

}  // namespace strassen

inline constexpr Kernel strassen_kernel =
    cpu_kernel(strassen::name, {.declines = strassen::declines,
                                .defers = strassen::defers,
                                .plan = strassen::plan,
                                .run = strassen::run});

}  // namespace weft::detail::WEFT_TARGET
