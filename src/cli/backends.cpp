#include "backends.hpp"

#include <weft/operators.hpp>

#if defined(WEFT_CLI_GPU)
#include <weft/gpu.hpp>
#endif

std::set<std::string> cli::backends(const weft::Context& context) {
  std::set<std::string> names;
  for (const weft::Operator& op : weft::operators(context)) {
    for (const weft::Kernel& kernel : context.registry().kernels(op)) {
      names.insert(kernel.backend);
    }
  }
  return names;
}

std::string cli::prefer_backend(weft::Context& context, const std::string& backend) {
  if (backend == "gpu") {
#if defined(WEFT_CLI_GPU)
    return weft::gpu::install(context).message;
#else
    return "using the CPU: this weft was built without OpenCL";
#endif
  }
  if (!backend.empty() && !backends(context).contains(backend)) {
    std::string known = "gpu";
    for (const std::string& name : backends(context)) {
      known += ", " + name;
    }
    weft::fail({"there is no back end named \"", backend, "\"; there are ", known});
  }
  context.registry().set_priority(backend, 1);
  return {};
}
