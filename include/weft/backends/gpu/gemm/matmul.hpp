// Matmul, batched or not: its operands and its epilogue around the product of gemm/product.hpp, and
// a kernel for each kind of tile, from which tuning goes on (gemm/tile_space.hpp).
#pragma once

#include <vector>

#include <weft/backends/gpu/elementwise/functions.hpp>
#include <weft/backends/gpu/gemm/tensor_cores.hpp>
#include <weft/ops/gemm/matmul.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::gpu {

inline constexpr std::string_view matmul_epilogue_code = R"(
INLINE void epilogue(OPERANDS, Index batch, Index row, Index column, Real sum) {
#define AT(X) (X##_BATCH(batch) + X##_ROW(row) + column * X##_COLUMN)
  sum *= HAS_SCALE ? ALPHA * SCALE(column * SCALE_STRIDE) : ALPHA;
  if (HAS_BIAS && BIAS_SCALE != 0) {
    sum = fma(BIAS_SCALE, (Real)BIAS(AT(BIAS)), sum);
  }
  if (HAS_RESIDUAL) {
    sum += RESIDUAL(AT(RESIDUAL));
  }
  if (BETA != 0) {
    sum = fma(BETA, (Real)C(AT(C)), sum);
  }
  SET_C(AT(C), activate(GIVEN, sum));
}
)";

/// The strides of a, b, the bias, the residual and c, in that order. A batch axis along which b
/// stays the same joins the rows, which makes one taller product.
struct MatmulLoops {
  MatmulShape shape;
  Loop<5> batch;
  Loop<5> rows;

  explicit MatmulLoops(const Problem& problem) : shape{problem}, batch{shape.batch} {
    if (batch.inner().strides[1] == 0) {
      const auto [size, strides] = batch.take_inner();
      rows.add(size, strides);
    }
    rows.add(shape.a.rows, {shape.a.row_stride, 0, shape.extras[0].row_stride,
                            shape.extras[1].row_stride, shape.c.row_stride});
  }

  [[nodiscard]] ProductSize size() const {
    return {batch.count(), rows.count(), shape.b.columns, shape.a.columns};
  }
};

/// Gives the program the factors and the epilogue, which leaves only the tiles to choose.
inline ProductSize add_matmul_operands(ProgramBuilder& program) {
  const Problem& problem = program.problem();
  const auto& attributes = problem.attributes<MatmulAttributes>();
  const MatmulLoops loops{problem};
  const MatmulShape& shape = loops.shape;
  program.input("LEFT", 0);
  program.input("RIGHT", 1);
  program.input("BIAS", 2);
  program.input("RESIDUAL", 3);
  program.input("SCALE", 4);
  program.output("C", 0, attributes.beta != 0);
  add_factor(program, "A", "LEFT", loops.batch.of(0), loops.rows.of(0),
             strided(shape.a.columns, shape.a.column_stride));
  add_factor(program, "B", "RIGHT", loops.batch.of(1),
             strided(shape.b.columns, shape.b.column_stride),
             strided(shape.b.rows, shape.b.row_stride));
  const char* const names[] = {"BIAS", "RESIDUAL", "C"};
  for (int i = 0; i < 3; ++i) {
    program.loop(join({names[i], "_BATCH"}), loops.batch, 2 + i);
    program.loop(join({names[i], "_ROW"}), loops.rows, 2 + i);
    program.number(join({names[i], "_COLUMN"}), (i < 2 ? shape.extras[i] : shape.c).column_stride);
  }
  program.number("SCALE_STRIDE", problem.input(4).stride(-1));
  program.real("ALPHA", attributes.alpha);
  program.real("BETA", attributes.beta);
  program.real("BIAS_SCALE", attributes.bias_scale);
  add_activation(program, attributes.activation);
  program.add(matmul_epilogue_code);
  return loops.size();
}

inline const char* declines_tiles(const Problem& problem, const DeviceProfile& device,
                                  const Tiles& tiles) {
  if (!is_floating(problem.input(0).dtype())) {
    return for_other_types;
  }
  if (local_bytes(tiles, has_f64(problem)) > device.local_memory_bytes) {
    return "its tiles are too large for local memory";
  }
  return unless_builtin(problem.attributes<MatmulAttributes>().activation);
}

/// A kernel with the `fixed` tiles or, if that is null, with the device's vector tiles.
template <auto fixed>
Recipe tiled_recipe(const char* name) {
  static constexpr auto tiles = []([[maybe_unused]] const Problem& problem,
                                   [[maybe_unused]] const DeviceProfile& device) {
    if constexpr (std::is_null_pointer_v<decltype(fixed)>) {
      return vector_tiles(device, has_f64(problem));
    } else {
      return *fixed;
    }
  };
  return {join({"matmul.any.", name, ".gpu"}),
          [](const Problem& problem, ProgramBuilder& program) {
            add_product(program, add_matmul_operands(program), tiles(problem, program.device()), {},
                        1);
          },
          [](const Problem& problem, const DeviceProfile& device) {
            return declines_tiles(problem, device, tiles(problem, device));
          },
          [](const Problem& problem, const DeviceProfile& device) {
            const Tiles best = best_tiles(MatmulLoops{problem}.size(), device, has_f64(problem));
            return best == tiles(problem, device) ? nullptr
                                                  : "other tiles suit this shape and device better";
          }};
}

inline const char* declines_tensor_cores(const Problem& problem, const DeviceProfile& device,
                                         MmaFormat format) {
  if (problem.input(0).dtype() != traits_of(format).operands) {
    return for_other_types;
  }
  if (problem.precision < (format == MmaFormat::tf32 ? Precision::fast : Precision::standard)) {
    return "the precision does not allow it";
  }
  if (local_bytes(format) > device.local_memory_bytes) {
    return "its tiles are too large for local memory";
  }
  return unless_builtin(problem.attributes<MatmulAttributes>().activation);
}

inline const char* unless_tensor_cores_pay(const Problem& problem, const DeviceProfile& device) {
  const ProductSize size = MatmulLoops{problem}.size();
  const bool pays = smaller(size.rows, size.columns) > 64 && size.depth >= 32 &&
                    4 * size.groups(large_tiles) >= device.compute_units;
  return pays ? nullptr : "the product is too small for its tiles";
}

/// `model`, unless it is null, is OpenCL C to put in the instruction's place.
template <MmaFormat format, const std::string_view* model>
Recipe tensor_core_recipe(const char* name) {
  return {join({"matmul.", name, ".gpu"}),
          [](const Problem& /*problem*/, ProgramBuilder& program) {
            const ProductSize size = add_matmul_operands(program);
            if constexpr (model != nullptr) {
              program.add(*model);
            }
            add_tensor_core_product(program, size, format);
          },
          [](const Problem& problem, const DeviceProfile& device) {
            return declines_tensor_cores(problem, device, format);
          },
          unless_tensor_cores_pay};
}

template <const std::string_view* model = nullptr>
Recipes tensor_core_recipes() {
  return {&matmul_contract,
          {tensor_core_recipe<MmaFormat::f16, model>("f16.mma"),
           tensor_core_recipe<MmaFormat::bf16, model>("bf16.mma"),
           tensor_core_recipe<MmaFormat::tf32, model>("f32.mma_tf32"),
           tensor_core_recipe<MmaFormat::bf16x3, model>("f32.mma_bf16x3")}};
}

inline std::vector<Recipes> matmul_recipes() {
  return {
      {&matmul_contract,
       {tiled_recipe<&large_tiles>("registers_128x128"),
        tiled_recipe<&wide_tiles>("registers_64x128"),
        tiled_recipe<&small_tiles>("registers_64x64"), tiled_recipe<&local_tiles>("local_16x16"),
        tiled_recipe<nullptr>("vectors"), tiled_recipe<&naive_tiles>("naive")}}};
}

}  // namespace weft::detail::gpu
