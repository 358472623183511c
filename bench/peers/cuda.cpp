// cuBLAS and cuDNN, in plain FP32, on the first CUDA device.
#include <memory>
#include <stdexcept>
#include <string>

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cudnn.h>

#include "../gpu/cases.hpp"

namespace {

/// All three libraries give 0 for success.
void check(int status) {
  if (status != 0) {
    throw std::runtime_error{"CUDA status " + std::to_string(status)};
  }
}

template <class T, class Status>
std::shared_ptr<T> make(Status (*create)(T**), Status (*destroy)(T*)) {
  T* object = nullptr;
  check(create(&object));
  return {object, destroy};
}

std::shared_ptr<float> allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {static_cast<float*>(memory), cudaFree};
}

std::shared_ptr<float> upload(const bench::Floats& values) {
  std::shared_ptr<float> there = allocate(values.size() * sizeof(float));
  check(cudaMemcpy(there.get(), values.data(), values.size() * sizeof(float),
                   cudaMemcpyHostToDevice));
  return there;
}

void download(const std::shared_ptr<float>& from, bench::Floats& to) {
  check(cudaMemcpy(to.data(), from.get(), to.size() * sizeof(float), cudaMemcpyDeviceToHost));
}

/// The work is queued twice and the second is timed, so that the time to launch it is left out.
template <class Work>
double seconds_for(const Work& work) {
  const auto start = make<CUevent_st, cudaError_t>(cudaEventCreate, cudaEventDestroy);
  const auto end = make<CUevent_st, cudaError_t>(cudaEventCreate, cudaEventDestroy);
  work();
  check(cudaEventRecord(start.get()));
  work();
  check(cudaEventRecord(end.get()));
  check(cudaEventSynchronize(end.get()));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), end.get()));
  return milliseconds / 1e3;
}

constexpr float one = 1;
constexpr float zero = 0;

/// Row-major c = a b is column-major c = b a.
void matmul(benchmark::State& state, bench::MatmulData<float>& d) {
  const auto blas = make(cublasCreate, cublasDestroy);
  const auto a = upload(d.a);
  const auto b = upload(d.b);
  const auto c = upload(d.c);
  const auto run = [&] {
    check(cublasSgemmStridedBatched(blas.get(), CUBLAS_OP_N, CUBLAS_OP_N, d.n, d.m, d.k, &one,
                                    b.get(), d.n, d.k * d.n, a.get(), d.k, d.m * d.k, &zero,
                                    c.get(), d.n, d.m * d.n, d.batch));
  };
  bench::measure_on_device(
      state, [&] { return seconds_for(run); }, [&] { return download(c, d.c), d.right(d.c); });
}

/// With the algorithm that cuDNN times as fastest. It is spared the bias and the ReLU.
void convolve(benchmark::State& state, bench::ConvData& d) {
  const auto dnn = make(cudnnCreate, cudnnDestroy);
  const auto image = [&](std::int64_t channels, std::int64_t side) {
    auto desc = make(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    check(cudnnSetTensor4dDescriptor(desc.get(), CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, d.batch,
                                     channels, side, side));
    return desc;
  };
  const auto x_desc = image(d.inputs, d.side);
  const auto y_desc = image(d.outputs, d.output_side());
  const auto w_desc = make(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  check(cudnnSetFilter4dDescriptor(
      w_desc.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, d.transposed ? d.inputs : d.outputs,
      (d.transposed ? d.outputs : d.inputs) / d.groups, d.taps, d.taps));
  const auto conv = make(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  check(cudnnSetConvolution2dDescriptor(conv.get(), d.pad(), d.pad(), d.stride, d.stride, 1, 1,
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  check(cudnnSetConvolutionGroupCount(conv.get(), d.groups));
  check(cudnnSetConvolutionMathType(conv.get(), CUDNN_FMA_MATH));

  int found = 0;
  cudnnConvolutionFwdAlgoPerf_t forward{};
  cudnnConvolutionBwdDataAlgoPerf_t backward{};
  check(d.transposed
            ? cudnnFindConvolutionBackwardDataAlgorithm(dnn.get(), w_desc.get(), x_desc.get(),
                                                        conv.get(), y_desc.get(), 1, &found,
                                                        &backward)
            : cudnnFindConvolutionForwardAlgorithm(dnn.get(), x_desc.get(), w_desc.get(),
                                                   conv.get(), y_desc.get(), 1, &found, &forward));
  const std::size_t bytes = forward.memory + backward.memory;
  const auto room = allocate(bytes);
  const auto x = upload(d.x);
  const auto w = upload(d.w);
  const auto y = upload(d.y);
  const auto run = [&] {
    check(d.transposed
              ? cudnnConvolutionBackwardData(dnn.get(), &one, w_desc.get(), w.get(), x_desc.get(),
                                             x.get(), conv.get(), backward.algo, room.get(), bytes,
                                             &zero, y_desc.get(), y.get())
              : cudnnConvolutionForward(dnn.get(), &one, x_desc.get(), x.get(), w_desc.get(),
                                        w.get(), conv.get(), forward.algo, room.get(), bytes, &zero,
                                        y_desc.get(), y.get()));
  };
  const auto right = [&] {
    download(y, d.y);
    for (std::size_t i = 0; i < d.y.size(); ++i) {
      d.y[i] =
          std::fmax(d.y[i] + d.bias[i / (d.output_side() * d.output_side()) % d.outputs], 0.0F);
    }
    return d.right();
  };
  bench::measure_on_device(
      state, [&] { return seconds_for(run); }, right);
}

}  // namespace

int main(int argc, char** argv) {
  if (int devices = 0; cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0) {
    bench::add_gpu_matmul_cases(matmul);
    bench::add_gpu_conv_cases(convolve);
  }
  return bench::run_all(argc, argv,
                        std::to_string(CUBLAS_VERSION) + " and " + std::to_string(CUDNN_VERSION));
}
