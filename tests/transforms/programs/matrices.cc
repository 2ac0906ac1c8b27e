// Calls the corpus's Eigen modules on matrices of several sizes, and prints the results' sums.
#include <Eigen/Core>
#include <cstdio>

using Eigen::MatrixXd, Eigen::MatrixXf;
void gemm(const MatrixXf& a, const MatrixXf& b, MatrixXf& c);  // NOLINT: the corpus's names.
MatrixXd solve(const MatrixXd& a, const MatrixXd& b);          // NOLINT

int main() {
  for (const int n : {5, 16, 50, 100}) {
#if defined(GEMM)
    MatrixXf result = MatrixXf::Zero(n, n);
    gemm(MatrixXf::Random(n, n), MatrixXf::Random(n, n), result);
#else
    const MatrixXd result = solve(MatrixXd::Random(n, n), MatrixXd::Random(n, n));
#endif
    std::printf("%a\n", static_cast<double>(result.sum()));
  }
}
