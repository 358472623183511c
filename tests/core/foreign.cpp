// view_of() on the real libraries' types.
#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

#include <Eigen/Core>
#include <dlpack/dlpack.h>
#include <experimental/mdspan>
#include <unsupported/Eigen/CXX11/Tensor>

#include <weft/core/foreign.hpp>
#include <weft/matmul.hpp>

#include "catch.hpp"

namespace {

namespace stdx = std::experimental;

template <class T>
constexpr bool is_viewable = requires(T& foreign) { weft::view_of(foreign); };

template <class Matrix>
void check_same_addresses(Matrix&& matrix) {
  const auto view = weft::view_of(matrix);
  REQUIRE(view.shape() == weft::Shape{matrix.rows(), matrix.cols()});
  for (Eigen::Index row = 0; row < matrix.rows(); ++row) {
    for (Eigen::Index column = 0; column < matrix.cols(); ++column) {
      CHECK(&view(row, column) == &matrix(row, column));
    }
  }
}

}  // namespace

TEST_CASE("docs/guide/tensors.md: other libraries' tensors", "[foreign]") {
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(5, 3);
  const Eigen::MatrixXf b = Eigen::MatrixXf::Random(3, 4);
  Eigen::MatrixXf c = Eigen::MatrixXf::Zero(5, 6);
  weft::matmul(weft::view_of(a), weft::view_of(b), weft::view_of(c.leftCols(4)));

  CHECK(c.leftCols(4).isApprox(a * b));
  CHECK(c.rightCols(2).isZero());
}

TEST_CASE("A view of an mdspan has its elements, in any strided layout", "[foreign]") {
  std::array<float, 64> data{};
  using Extents = stdx::extents<int, 2, stdx::dynamic_extent, 4>;
  const auto check = [](const auto& span) {
    const weft::TensorView<float> view = weft::view_of(span, weft::Layout::nchw);
    CHECK(view.shape() == weft::Shape{2, 3, 4});
    CHECK(view.desc().layout() == weft::Layout::nchw);
    CHECK(&view(1, 2, 3) == span.data_handle() + span.mapping()(1, 2, 3));
    CHECK(&view(0, 1, 2) == span.data_handle() + span.mapping()(0, 1, 2));
  };
  check(stdx::mdspan<float, Extents>{data.data(), 3});
  check(stdx::mdspan<float, Extents, stdx::layout_left>{data.data(), 3});
  check(stdx::mdspan<float, Extents, stdx::layout_stride>{data.data(),
                                                          {Extents{3}, std::array{1, 20, 3}}});

  const stdx::mdspan<const float, stdx::extents<int>> scalar{data.data()};
  STATIC_REQUIRE(std::is_same_v<decltype(weft::view_of(scalar)), weft::TensorView<const float>>);
  CHECK(weft::view_of(scalar).desc().rank() == 0);
  CHECK(weft::view_of(stdx::mdspan<float, Extents>{nullptr, 0}).count() == 0);
}

TEST_CASE("A view of an Eigen matrix has its elements, and keeps it constant", "[foreign]") {
  Eigen::MatrixXd columns(4, 5);
  Eigen::Array<float, 4, 5, Eigen::RowMajor> rows;
  check_same_addresses(columns);
  check_same_addresses(rows);
  check_same_addresses(columns.block(1, 2, 2, 3));
  check_same_addresses(rows.transpose());
  check_same_addresses(Eigen::Map<Eigen::MatrixXd, 0, Eigen::Stride<9, 2>>{columns.data(), 3, 2});

  const auto row = weft::view_of(columns.row(2));
  CHECK(row.shape() == weft::Shape{5});
  CHECK(&row(3) == &columns(2, 3));
  CHECK(&weft::view_of(rows.col(1))(3) == &rows(3, 1));

  using ReadOnly = weft::TensorView<const double>;
  STATIC_REQUIRE(std::is_same_v<decltype(weft::view_of(std::as_const(columns))), ReadOnly>);
  STATIC_REQUIRE(!is_viewable<decltype(columns + columns)>);
}

TEST_CASE("A view of an Eigen tensor has its elements, in either order", "[foreign]") {
  Eigen::Tensor<std::int32_t, 3> first_fastest(2, 3, 4);
  Eigen::TensorMap<Eigen::Tensor<std::int32_t, 3, Eigen::RowMajor>> last_fastest{
      first_fastest.data(), 2, 3, 4};
  CHECK(weft::view_of(first_fastest).shape() == weft::Shape{2, 3, 4});
  CHECK(&weft::view_of(first_fastest)(1, 0, 2) == &first_fastest(1, 0, 2));
  CHECK(&weft::view_of(last_fastest)(1, 0, 2) == &last_fastest(1, 0, 2));
}

TEST_CASE("A view of a DLTensor has its elements, or says why not", "[foreign]") {
  std::vector<float> data(16);
  std::iota(data.begin(), data.end(), 0.0F);
  std::int64_t shape[9] = {2, 3};
  std::int64_t strides[9] = {1, -2};
  DLTensor tensor{data.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 16};
  CHECK(weft::view_of(tensor).as<float>()(1, 2) == 9);
  tensor.strides = strides;
  CHECK(weft::view_of(tensor).as<float>()(1, 2) == 1);

  const auto dtype_for = [&](DLDataType type) {
    DLTensor typed = tensor;
    typed.dtype = type;
    return weft::view_of(typed).desc().dtype();
  };
  CHECK(dtype_for({kDLBfloat, 16, 1}) == weft::DType::bf16);
  CHECK(dtype_for({kDLFloat, 16, 1}) == weft::DType::f16);
  CHECK(dtype_for({kDLInt, 64, 1}) == weft::DType::i64);
  CHECK(dtype_for({kDLUInt, 8, 1}) == weft::DType::u8);
  CHECK(dtype_for({kDLUInt, 32, 1}) == weft::DType::u32);
  CHECK_REFUSED("code 1 with 4 bits and 1 lane", dtype_for({kDLUInt, 4, 1}));
  CHECK_REFUSED("4 lanes", dtype_for({kDLFloat, 32, 4}));

  tensor.byte_offset = 17;
  CHECK_REFUSED("not aligned", weft::view_of(tensor));
  tensor.ndim = 9;
  CHECK_REFUSED("at most 8 axes", weft::view_of(tensor));
  tensor.device.device_type = kDLCUDA;
  CHECK_REFUSED("device type 2, not on the host", weft::view_of(tensor));
}
