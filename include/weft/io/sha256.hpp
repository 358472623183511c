// SHA-256, by OpenSSL.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <openssl/evp.h>

#include <weft/core/error.hpp>

namespace weft::detail {

class Sha256 {
 public:
  Sha256() { check(state_ != nullptr ? EVP_DigestInit(state_.get(), EVP_sha256()) : 0); }

  void add(const void* data, std::size_t bytes) {
    check(EVP_DigestUpdate(state_.get(), data, bytes));
  }

  /// The digest as 64 lower-case hexadecimal digits.
  std::string finish() {
    unsigned char digest[32];
    check(EVP_DigestFinal(state_.get(), digest, nullptr));
    std::string text;
    for (const unsigned byte : digest) {
      text += "0123456789abcdef"[byte / 16];
      text += "0123456789abcdef"[byte % 16];
    }
    return text;
  }

 private:
  static void check(int status) {
    if (status != 1) {
      fail({"OpenSSL could not compute a SHA-256 digest"});
    }
  }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

inline std::string sha256(const void* data, std::size_t bytes) {
  Sha256 hash;
  hash.add(data, bytes);
  return hash.finish();
}

}  // namespace weft::detail
