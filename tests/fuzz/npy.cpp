// A .npy file that is read is written again, and must come back the same.
#include <vector>

#include <weft/io/npy.hpp>

#include "framing.hpp"
#include "target.hpp"

void try_input(std::string_view input) {
  const std::string file = framed(input, {"\x93NUMPY\1\0", 8}, 2);
  const std::vector<char> exact(file.begin(), file.end());  // With no byte to spare after it.
  const weft::AnyTensor tensor = weft::parse_npy({exact.data(), exact.size()});
  require(tensor.desc().bytes() < std::ssize(file), "a tensor is smaller than its file");

  const std::string written = weft::format_npy(tensor);
  try {
    const weft::AnyTensor again = weft::parse_npy(written);
    require(again.desc() == tensor.desc() && weft::format_npy(again) == written,
            "a tensor survives a round trip");
  } catch (const weft::Error& error) {
    require(false, error.what());
  }
}
