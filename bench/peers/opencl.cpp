// On the device that weft would choose: CLBlast if PEER_IS_CLBLAST is defined, and otherwise the
// driver's own copy.
#include <cstdlib>

#include <weft/backends/gpu/discovery.hpp>

#if defined(PEER_IS_CLBLAST)
#include <clblast.h>
#endif

#include "../gpu/cases.hpp"

namespace {

using namespace weft::detail::gpu;

const char* const wanted = std::getenv("WEFT_GPU_DEVICE");
const FoundDevice device = choose_device(find_devices(), wanted == nullptr ? "" : wanted);
const Owned<cl_context> context =
    create({"be opened"}, clCreateContext, nullptr, 1, &device.id, nullptr, nullptr);
const Owned<cl_command_queue> queue = create({"make a queue"}, clCreateCommandQueue, context.get(),
                                             device.id, CL_QUEUE_PROFILING_ENABLE);

Owned<cl_mem> upload(bench::Floats& values) {
  return create({"take a copy"}, clCreateBuffer, context.get(), CL_MEM_COPY_HOST_PTR,
                values.size() * sizeof(float), values.data());
}

void download(const Owned<cl_mem>& from, bench::Floats& to) {
  check(clEnqueueReadBuffer(queue.get(), from.get(), CL_TRUE, 0, to.size() * sizeof(float),
                            to.data(), 0, nullptr, nullptr),
        {"give a copy"});
}

double seconds_between(cl_event first, cl_profiling_info from, cl_event last) {
  const Owned<cl_event> events[] = {Owned<cl_event>{first},
                                    Owned<cl_event>{first == last ? nullptr : last}};
  check(clFinish(queue.get()), {"finish"});
  return static_cast<double>(
             query<cl_ulong>(clGetEventProfilingInfo, last, CL_PROFILING_COMMAND_END) -
             query<cl_ulong>(clGetEventProfilingInfo, first, from)) /
         1e9;
}

#if defined(PEER_IS_CLBLAST)
/// It gives the event of its last kernel only, so the time starts at a marker before the call.
void matmul(benchmark::State& state, bench::MatmulData<float>& d) {
  const Owned<cl_mem> a = upload(d.a);
  const Owned<cl_mem> b = upload(d.b);
  const Owned<cl_mem> c = upload(d.c);
  const auto run = [&] {
    using namespace clblast;
    cl_command_queue handle = queue.get();
    cl_event before = nullptr;
    cl_event last = nullptr;
    clEnqueueMarkerWithWaitList(handle, 0, nullptr, &before);
    const StatusCode status =
        d.batch == 1
            ? Gemm(Layout::kRowMajor, Transpose::kNo, Transpose::kNo, d.m, d.n, d.k, 1.0F, a.get(),
                   0, d.k, b.get(), 0, d.n, 0.0F, c.get(), 0, d.n, &handle, &last)
            : GemmStridedBatched(Layout::kRowMajor, Transpose::kNo, Transpose::kNo, d.m, d.n, d.k,
                                 1.0F, a.get(), 0, d.k, d.m * d.k, b.get(), 0, d.n, d.k * d.n, 0.0F,
                                 c.get(), 0, d.n, d.m * d.n, d.batch, &handle, &last);
    check(static_cast<cl_int>(status), {"run CLBlast"});
    return seconds_between(before, CL_PROFILING_COMMAND_END, last);
  };
  bench::measure_on_device(state, run, [&] { return download(c, d.c), d.right(d.c); });
}
#else
void copy(benchmark::State& state, const bench::BandwidthCase& given) {
  bench::Floats x = bench::normal_values(given.rows * given.columns * given.tensors / 2, 1);
  bench::Floats y(x.size());
  const Owned<cl_mem> from = upload(x);
  const Owned<cl_mem> to = upload(y);
  const auto run = [&] {
    cl_event event = nullptr;
    check(clEnqueueCopyBuffer(queue.get(), from.get(), to.get(), 0, 0, x.size() * sizeof(float), 0,
                              nullptr, &event),
          {"copy"});
    return seconds_between(event, CL_PROFILING_COMMAND_START, event);
  };
  bench::measure_on_device(state, run, [&] { return download(to, y), x == y; });
}
#endif

}  // namespace

int main(int argc, char** argv) {
#if defined(PEER_IS_CLBLAST)
  bench::add_gpu_matmul_cases(matmul);
  return bench::run_all(argc, argv,
                        weft::detail::join({CLBLAST_VERSION_MAJOR, ".", CLBLAST_VERSION_MINOR, ".",
                                            CLBLAST_VERSION_PATCH}));
#else
  for (const bench::BandwidthCase& given : bench::bandwidth_cases) {
    bench::add_on_device(given.name, [=](benchmark::State& state) { copy(state, given); });
  }
  return bench::run_all(argc, argv, device.profile.driver);
#endif
}
