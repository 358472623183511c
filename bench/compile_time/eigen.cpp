#include <Eigen/Core>

int main(int argc, char** /*unused*/) {
  const int n = argc * 100;
  const Eigen::MatrixXf a = Eigen::MatrixXf::Zero(n, n);
  const Eigen::MatrixXf b = Eigen::MatrixXf::Zero(n, n);
  Eigen::MatrixXf c(n, n);
  c.noalias() = a * b;
  return static_cast<int>(c(0, 0));
}
