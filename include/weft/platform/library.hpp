// Shared libraries that a program can do without.
#pragma once

#if defined(__unix__) || defined(__APPLE__)
#include <dlfcn.h>
#elif defined(_WIN32)
// As <windows.h> declares them, without its macros.
extern "C" {
__declspec(dllimport) struct HINSTANCE__* __stdcall LoadLibraryExA(const char*, void*,
                                                                   unsigned long);
__declspec(dllimport) long long(__stdcall* __stdcall GetProcAddress(HINSTANCE__*, const char*))();
}
#endif

namespace weft::detail {

/// Null if it cannot be loaded. It stays for the life of the process.
inline void* open_library([[maybe_unused]] const char* name) {
#if defined(__unix__) || defined(__APPLE__)
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
#elif defined(_WIN32)
  constexpr unsigned long search_default_folders = 0x1000;  // The current one is not among them.
  return LoadLibraryExA(name, nullptr, search_default_folders);
#else
  return nullptr;
#endif
}

inline void* find_symbol([[maybe_unused]] void* library, [[maybe_unused]] const char* name) {
#if defined(__unix__) || defined(__APPLE__)
  return dlsym(library, name);
#elif defined(_WIN32)
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HINSTANCE__*>(library), name));
#else
  return nullptr;
#endif
}

}  // namespace weft::detail
