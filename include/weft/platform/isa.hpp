// Which instruction sets this processor has, and which of them weft may use.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>

namespace weft {

/// `avx2` includes FMA, and `avx512` means F, BW, DQ and VL. `portable` code runs anywhere.
enum class Isa : std::uint8_t { portable, sse2, avx2, avx512 };

constexpr const char* isa_name(Isa isa) {
  constexpr const char* names[] = {"portable", "sse2", "avx2", "avx512"};
  return names[static_cast<int>(isa)];
}

/// The best that this processor and operating system support.
WEFT_COLD inline Isa processor_isa() {
#if defined(__x86_64__) && defined(__GNUC__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    return Isa::sse2;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return wide ? Isa::avx512 : Isa::avx2;
#else
  return Isa::portable;
#endif
}

namespace detail {

/// Kernels for a later set have not passed their tests on hardware, so they are opt-in.
inline constexpr Isa default_isa_limit = Isa::avx2;

/// The limit on run-time dispatch: the environment variable WEFT_MAX_ISA, or the default.
WEFT_COLD inline Isa isa_limit() {
  const char* setting = std::getenv("WEFT_MAX_ISA");  // NOLINT(concurrency-mt-unsafe): only read
  if (setting == nullptr || *setting == '\0') {
    return default_isa_limit;
  }
  for (const Isa isa : {Isa::sse2, Isa::avx2, Isa::avx512}) {
    if (std::string_view{setting} == isa_name(isa)) {
      return isa;
    }
  }
  fail({"WEFT_MAX_ISA is \"", setting, "\"; it can be sse2, avx2 or avx512"});
}

}  // namespace detail
}  // namespace weft
