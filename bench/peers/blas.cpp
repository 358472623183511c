// A BLAS: MKL if PEER_IS_MKL is defined, with its packed form too, and otherwise OpenBLAS.
#if defined(PEER_IS_MKL)
#include <mkl.h>
#else
#include <cblas.h>
#endif

#include "../cases.hpp"

namespace {

struct Sizes {
  int m;
  int n;
  int k;

  explicit Sizes(const bench::MatmulCase& shape)
      : m{static_cast<int>(shape.m)}, n{static_cast<int>(shape.n)}, k{static_cast<int>(shape.k)} {}
};

/// The routine for T, of those for float and for double.
template <class T>
constexpr auto routine(auto for_float, auto for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

template <class T>
void plain(benchmark::State& state, bench::MatmulData<T>& d) {
  const Sizes s{d};
  d.measure(state, [&] {
    if (s.m == 1 && d.batch == 1) {
      routine<T>(cblas_sgemv, cblas_dgemv)(CblasRowMajor, CblasTrans, s.k, s.n, 1, d.b.data(), s.n,
                                           d.a.data(), 1, 0, d.c.data(), 1);
      return;
    }
    for (std::int64_t i = 0; i < d.batch; ++i) {
      routine<T>(cblas_sgemm, cblas_dgemm)(CblasRowMajor, CblasNoTrans, CblasNoTrans, s.m, s.n, s.k,
                                           1, &d.a[i * d.m * d.k], s.k, &d.b[i * d.k * d.n], s.n, 0,
                                           &d.c[i * d.m * d.n], s.n);
    }
  });
}

#if defined(PEER_IS_MKL)
template <class T>
void packed(benchmark::State& state, bench::MatmulData<T>& d) {
  const Sizes s{d};
  const auto bytes = routine<T>(cblas_sgemm_pack_get_size, cblas_dgemm_pack_get_size);
  bench::Aligned<T> b(bytes(CblasBMatrix, s.m, s.n, s.k) / sizeof(T) + 1);
  routine<T>(cblas_sgemm_pack, cblas_dgemm_pack)(CblasRowMajor, CblasBMatrix, CblasNoTrans, s.m,
                                                 s.n, s.k, 1, d.b.data(), s.n, b.data());
  d.measure(state, [&] {
    routine<T>(cblas_sgemm_compute, cblas_dgemm_compute)(CblasRowMajor, CblasNoTrans, CblasPacked,
                                                         s.m, s.n, s.k, d.a.data(), s.k, b.data(),
                                                         s.n, 0, d.c.data(), s.n);
  });
}

/// MKL adds up in FP32 only if the result stays FP32, so it is spared the rounding.
void packed_halves(benchmark::State& state, bench::MatmulData<weft::Float16>& d) {
  const Sizes s{d};
  bench::Aligned<MKL_F16> b(cblas_gemm_f16f16f32_pack_get_size(CblasBMatrix, s.m, s.n, s.k) / 2 +
                            1);
  cblas_gemm_f16f16f32_pack(CblasRowMajor, CblasBMatrix, CblasNoTrans, s.m, s.n, s.k, &d.b[0].bits,
                            s.n, b.data());
  bench::Floats c(d.c.size());
  const auto run = [&] {
    cblas_gemm_f16f16f32_compute(CblasRowMajor, CblasNoTrans, CblasPacked, s.m, s.n, s.k, 1,
                                 &d.a[0].bits, s.k, b.data(), s.n, 0, c.data(), s.n);
  };
  d.measure(state, run, &c);
}

void packed_bytes(benchmark::State& state, bench::MatmulData<std::int8_t>& d) {
  const Sizes s{d};
  bench::Aligned<std::int8_t> b(cblas_gemm_s8u8s32_pack_get_size(CblasBMatrix, s.m, s.n, s.k));
  cblas_gemm_s8u8s32_pack(CblasRowMajor, CblasBMatrix, CblasNoTrans, s.m, s.n, s.k, d.b.data(), s.n,
                          b.data());
  const MKL_INT32 no_offset = 0;
  d.measure(state, [&] {
    cblas_gemm_s8u8s32_compute(CblasRowMajor, CblasNoTrans, CblasPacked, CblasFixOffset, s.m, s.n,
                               s.k, 1, d.a.data(), s.k, 0, b.data(), s.n, 0, 0, d.c.data(), s.n,
                               &no_offset);
  });
}
#endif

}  // namespace

int main(int argc, char** argv) {
  bench::add_matmul_cases(plain<float>);
  bench::add_matmul_cases(plain<double>);
#if defined(PEER_IS_MKL)
  bench::add_matmul_cases(packed<float>, "#packed", true);
  bench::add_matmul_cases(packed<double>, "#packed", true);
  bench::add_matmul_cases(packed_halves);
  bench::add_matmul_cases(packed_bytes);
  return bench::run_all(argc, argv,
                        std::to_string(__INTEL_MKL__) + "." + std::to_string(__INTEL_MKL_UPDATE__));
#else
  return bench::run_all(
      argc, argv, std::string{openblas_get_config()}.substr(9, 6) + " " + openblas_get_corename());
#endif
}
