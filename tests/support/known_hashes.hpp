// Holds results in Precision::reproducible to tests/hashes.txt.
#pragma once

#include <cstdint>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "catch.hpp"
#include "hash.hpp"

inline void check_hash(const std::string& name, std::uint64_t hash) {
  static const std::map<std::string, std::string> known = [] {
    std::map<std::string, std::string> lines;
    std::ifstream file{WEFT_SOURCE_DIR "/tests/hashes.txt"};
    for (std::string line; std::getline(file, line);) {
      lines[line.substr(0, line.find(' '))] = line;
    }
    return lines;
  }();
  std::ostringstream line;
  line << name << ' ' << std::hex << hash;
  INFO("its line would be: " << line.str());
  CHECK((known.contains(name) && known.at(name) == line.str()));
}

inline void check_same_bits_but_for_nan(const weft::InputView& got, const weft::InputView& want) {
  REQUIRE(got.desc().same_elements(want.desc()));
  CHECK(Hash{got}.value == Hash{want}.value);
}
