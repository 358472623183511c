// Reads files, and writes sets of files so that a failure leaves none of them.
#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>

namespace weft::detail {

/// Follows symbolic links, and refuses anything but a regular file: a pipe could block for ever.
inline Index size_of_file(const std::filesystem::path& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error) {
    fail({"cannot read ", path.string(), ": ",
          error == std::errc::not_supported ? "it is not a regular file" : error.message()});
  }
  return static_cast<Index>(size);
}

/// Reads a file from its start, piece by piece.
class FileReader {
 public:
  explicit FileReader(const std::filesystem::path& path) : path_{path}, size_{size_of_file(path)} {
    errno = 0;
    file_.open(path, std::ios::binary);
    check();
  }

  [[nodiscard]] Index size() const { return size_; }

  void read(void* to, Index bytes) {
    errno = 0;
    file_.read(static_cast<char*>(to), bytes);
    check();
  }

 private:
  void check() const {
    if (!file_) {
      fail({"cannot read ", path_.string(), ": ",
            errno == 0 ? "it ended early" : std::generic_category().message(errno)});
    }
  }

  std::filesystem::path path_;
  Index size_;
  std::ifstream file_;
};

inline std::string read_file(const std::filesystem::path& path) {
  FileReader file{path};
  std::string bytes(static_cast<std::size_t>(file.size()), '\0');
  file.read(bytes.data(), file.size());
  return bytes;
}

/// Writes each file under a temporary name beside its own. Only commit() renames them into place.
class StagedFiles {
 public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles() {
    for (const auto& [temporary, path] : files_) {
      std::error_code ignored;
      std::filesystem::remove(temporary, ignored);
    }
  }

  /// Makes the folders that the path needs.
  void add(const std::filesystem::path& path, std::string_view bytes) {
    std::error_code error;
    if (path.has_parent_path()) {
      std::filesystem::create_directories(path.parent_path(), error);
    }
    check(path, error);
    if (is_directory(status(path, error))) {
      check(path, std::make_error_code(std::errc::is_a_directory));
    }
    const auto temporary = path.parent_path() / join({".weft-", std::random_device{}(), ".tmp"});
    files_.emplace_back(temporary, path);
    std::ofstream file{temporary, std::ios::binary};
    file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    file.close();
    if (!file) {
      check(path, {errno == 0 ? EIO : errno, std::generic_category()});
    }
  }

  void commit() {
    for (const auto& [temporary, path] : files_) {
      std::error_code error;
      std::filesystem::rename(temporary, path, error);
      check(path, error);
    }
    files_.clear();
  }

 private:
  static void check(const std::filesystem::path& path, std::error_code error) {
    if (error) {
      fail({"cannot write ", path.string(), ": ", error.message()});
    }
  }

  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> files_;
};

}  // namespace weft::detail
