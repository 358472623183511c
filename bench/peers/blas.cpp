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

void plain(benchmark::State& state, bench::MatmulData& d) {
  const Sizes s{d};
  bench::measure(state, d, [&] {
    if (s.m == 1 && d.batch == 1) {
      cblas_sgemv(CblasRowMajor, CblasTrans, s.k, s.n, 1, d.b.data(), s.n, d.a.data(), 1, 0,
                  d.c.data(), 1);
      return;
    }
    for (std::int64_t i = 0; i < d.batch; ++i) {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, s.m, s.n, s.k, 1, &d.a[i * d.m * d.k],
                  s.k, &d.b[i * d.k * d.n], s.n, 0, &d.c[i * d.m * d.n], s.n);
    }
  });
}

#if defined(PEER_IS_MKL)
void packed(benchmark::State& state, bench::MatmulData& d) {
  const Sizes s{d};
  bench::Floats b(cblas_sgemm_pack_get_size(CblasBMatrix, s.m, s.n, s.k) / sizeof(float) + 1);
  cblas_sgemm_pack(CblasRowMajor, CblasBMatrix, CblasNoTrans, s.m, s.n, s.k, 1, d.b.data(), s.n,
                   b.data());
  bench::measure(state, d, [&] {
    cblas_sgemm_compute(CblasRowMajor, CblasNoTrans, CblasPacked, s.m, s.n, s.k, d.a.data(), s.k,
                        b.data(), s.n, 0, d.c.data(), s.n);
  });
}
#endif

}  // namespace

int main(int argc, char** argv) {
  bench::add_matmul_cases(plain);
#if defined(PEER_IS_MKL)
  bench::add_matmul_cases(packed, "#packed", true);
  return bench::run_all(argc, argv,
                        std::to_string(__INTEL_MKL__) + "." + std::to_string(__INTEL_MKL_UPDATE__));
#else
  return bench::run_all(
      argc, argv, std::string{openblas_get_config()}.substr(9, 6) + " " + openblas_get_corename());
#endif
}
