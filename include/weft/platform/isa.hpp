// Which instruction sets this processor has, and which of them weft may use.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#if defined(__x86_64__) && defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>

namespace weft {

/// Of one architecture's, each includes those before it. `portable` code runs anywhere.
enum class Isa : std::uint8_t {
  portable,
  sse2,
  avx2,     ///< With FMA and F16C.
  avx512,   ///< F, BW, DQ and VL.
  vnni,     ///< AVX-512's.
  amx,      ///< Both bf16 and int8.
  neon,     ///< Of 64-bit Arm.
  dotprod,  ///< Arm's dot products of bytes.
  simd128,  ///< WebAssembly's.
};

constexpr const char* isa_name(Isa isa) {
  constexpr const char* names[] = {"portable", "sse2", "avx2",    "avx512", "vnni",
                                   "amx",      "neon", "dotprod", "simd128"};
  return names[static_cast<int>(isa)];
}

namespace detail {

/// What a kernel is compiled for. An extension needs no compiler flag, and is checked at run time.
constexpr Isa without_extension(Isa isa) {
  if (isa == Isa::vnni || isa == Isa::amx) {
    return Isa::avx512;
  }
  return isa == Isa::dotprod ? Isa::neon : isa;
}

/// Whether it has a fused multiply-add.
constexpr bool fuses(Isa isa) {
  return isa != Isa::portable && isa != Isa::sse2 && isa != Isa::simd128;
}

#if defined(__x86_64__) && defined(__GNUC__)
inline constexpr Isa own_isas[] = {Isa::sse2, Isa::avx2, Isa::avx512, Isa::vnni, Isa::amx};

struct CpuidLeaf {
  unsigned eax;
  unsigned ebx;
  unsigned ecx;
  unsigned edx;
};

inline CpuidLeaf cpuid(unsigned leaf) {
  CpuidLeaf is{};
  asm("cpuid" : "=a"(is.eax), "=b"(is.ebx), "=c"(is.ecx), "=d"(is.edx) : "a"(leaf), "c"(0));
  return is;
}

WEFT_COLD inline Isa detect_isa() {
  __builtin_cpu_init();
  // Clang 16 has no names for F16C (bit 29) or for AMX's bf16, tiles and int8 (22, 24 and 25).
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      (cpuid(1).ecx >> 29 & 1) == 0) {
    return Isa::sse2;
  }
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return Isa::avx2;
  }
  if (!__builtin_cpu_supports("avx512vnni")) {
    return Isa::avx512;
  }
  return (cpuid(7).edx >> 22 & 0b1101) == 0b1101 ? Isa::amx : Isa::vnni;
}
#elif defined(__AARCH64EL__)
inline constexpr Isa own_isas[] = {Isa::neon, Isa::dotprod};

inline Isa detect_isa() {
#if defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? Isa::dotprod : Isa::neon;
#elif defined(__ARM_FEATURE_DOTPROD)
  return Isa::dotprod;
#else
  return Isa::neon;
#endif
}
#else
// An engine without WebAssembly's vectors refuses the whole module.
#if defined(__wasm_simd128__)
inline constexpr Isa own_isas[] = {Isa::simd128};
#else
inline constexpr Isa own_isas[] = {Isa::portable};
#endif

inline Isa detect_isa() {
  return own_isas[0];
}
#endif

/// Linux keeps AMX's registers only for a process that asks, and refuses if a signal stack is too
/// small to hold them. The permission covers every thread. Other systems are not asked.
inline bool request_amx() {
#if defined(__x86_64__) && defined(__linux__)
  constexpr long request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr long tile_data = 18;               // XFEATURE_XTILEDATA
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

/// The environment variable WEFT_MAX_ISA.
WEFT_COLD inline Isa isa_limit() {
  const char* setting = std::getenv("WEFT_MAX_ISA");  // NOLINT(concurrency-mt-unsafe): only read
  if (setting == nullptr || *setting == '\0') {
    return own_isas[std::size(own_isas) - 1];
  }
  std::string names;
  for (const Isa isa : own_isas) {
    if (std::string_view{setting} == isa_name(isa)) {
      return isa;
    }
    append(names, {names.empty() ? "" : ", ", isa_name(isa)});
  }
  fail({"WEFT_MAX_ISA is \"", setting, "\"; it can be one of ", names});
}

}  // namespace detail

/// The best that this processor has.
inline Isa processor_isa() {
  static const Isa isa = detail::detect_isa();  // CPUID takes microseconds in a virtual machine.
  return isa;
}

namespace detail {

/// Why this process cannot use an instruction set, or null if it can.
WEFT_COLD inline const char* reason_against(Isa isa) {
  if (isa > processor_isa()) {
    return "this processor lacks its instruction set";
  }
  if (isa > isa_limit()) {
    return "WEFT_MAX_ISA does not allow its instruction set";
  }
  return isa == Isa::amx && !request_amx() ? "the operating system refused AMX" : nullptr;
}

}  // namespace detail
}  // namespace weft
