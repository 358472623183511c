// Shared libraries that a program can do without.
#pragma once

#if defined(__unix__) || defined(__APPLE__)
#include <dlfcn.h>
#endif

namespace weft::detail {

/// Null if it cannot be loaded. It stays for the life of the process.
inline void* open_library([[maybe_unused]] const char* name) {
#if defined(__unix__) || defined(__APPLE__)
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
#else
  return nullptr;
#endif
}

inline void* find_symbol([[maybe_unused]] void* library, [[maybe_unused]] const char* name) {
#if defined(__unix__) || defined(__APPLE__)
  return dlsym(library, name);
#else
  return nullptr;
#endif
}

}  // namespace weft::detail
