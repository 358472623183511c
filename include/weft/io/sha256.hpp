// SHA-256, by OpenSSL.
#pragma once

#include <cstddef>
#include <string>

#include <openssl/evp.h>

#include <weft/core/error.hpp>

namespace weft::detail {

/// The digest as 64 lower-case hexadecimal digits.
inline std::string sha256(const void* data, std::size_t bytes) {
  unsigned char digest[32];
  if (EVP_Digest(data, bytes, digest, nullptr, EVP_sha256(), nullptr) != 1) {
    fail({"OpenSSL could not compute a SHA-256 digest"});
  }
  std::string text;
  for (const unsigned byte : digest) {
    text += "0123456789abcdef"[byte / 16];
    text += "0123456789abcdef"[byte % 16];
  }
  return text;
}

}  // namespace weft::detail
