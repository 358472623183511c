#include <weft/matmul.hpp>

int main(int argc, char** /*unused*/) {
  const int n = argc * 100;
  const weft::Tensor<float> a({n, n});
  const weft::Tensor<float> b({n, n});
  weft::Tensor<float> c({n, n});
  weft::matmul(a, b, c);
  return static_cast<int>(c(0, 0));
}
