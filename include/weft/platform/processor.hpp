// What kernels and tuning ask about the processor, beyond its instruction sets.
#pragma once

#include <string>

#if defined(__unix__)
#include <unistd.h>
#endif

#include <weft/platform/isa.hpp>

namespace weft::detail {

/// One core's L2 cache. If the system does not tell, the smallest that is common.
inline Index l2_cache_bytes() {
#if defined(_SC_LEVEL2_CACHE_SIZE)
  static const Index told = sysconf(_SC_LEVEL2_CACHE_SIZE);
#else
  const Index told = 0;
#endif
  return told > 0 ? told : 256 << 10;
}

/// `AMD EPYC, family 25 model 1`. Virtual machines often give one brand to several generations.
inline std::string processor_name() {
#if defined(__x86_64__) && defined(__GNUC__)
  const CpuidLeaf leaves[] = {cpuid(0x8000'0002), cpuid(0x8000'0003), cpuid(0x8000'0004), {}};
  std::string brand = reinterpret_cast<const char*>(leaves);
  brand.erase(brand.find_last_not_of(' ') + 1);
  const unsigned id = cpuid(1).eax;
  return join({brand, ", family ", (id >> 8 & 15) + (id >> 20 & 255), " model ",
               (id >> 4 & 15) + (id >> 12 & 0xF0)});
#else
  return "unknown";
#endif
}

}  // namespace weft::detail
