// .npy files. python/test_command.py tries those that NumPy itself writes.
#include <weft/io/npy.hpp>

#include "folder.hpp"
#include "tensors.hpp"

using namespace std::string_literals;

namespace {

std::string npy(const std::string& header, const std::string& elements = "") {
  return "\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + elements;
}

}  // namespace

TEST_CASE("Every type and rank survives a round trip", "[io]") {
  std::vector<std::int64_t> memory(24, 0x0001'0001'0100'0101);
  for (const weft::detail::NpyType& type : weft::detail::npy_types) {
    for (const weft::Shape& shape :
         {weft::Shape{}, weft::Shape{0, 3}, weft::Shape{5}, weft::Shape{2, 3, 4}}) {
      const weft::InputView tensor{memory.data(), weft::TensorDesc{type.dtype, shape}};
      const std::string bytes = weft::format_npy(tensor);
      CHECK((std::ssize(bytes) - tensor.desc().bytes()) % 64 == 0);
      CHECK(same_bits(weft::parse_npy(bytes), tensor));
    }
  }
  const Floats matrix({2, 2}, {1, 2, 3, 4});
  CHECK(values(weft::parse_npy(weft::format_npy(matrix.view().permute({1, 0})))) ==
        Values{1, 3, 2, 4});
  CHECK_REFUSED("cannot hold bf16",
                weft::format_npy({memory.data(), weft::TensorDesc{weft::DType::bf16, {1}}}));
}

TEST_CASE("Other writers' headers are read", "[io]") {
  const std::string header = R"({"shape":(2L,3L),"fortran_order":True,"descr":"|u1"})";
  CHECK(values(weft::parse_npy(npy(header, "\1\2\3\4\5\6"))) == Values{1, 3, 5, 2, 4, 6});
  CHECK(values(weft::parse_npy(npy("{'descr': '>i4', 'fortran_order': False, 'shape': ()}",
                                   "\0\0\1\2"s))) == Values{258});
}

TEST_CASE("A damaged .npy file is refused with the cause", "[io]") {
  const auto with = [](const std::string& descr, const std::string& shape) {
    return npy("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}");
  };
  CHECK_REFUSED("not a .npy file", weft::parse_npy("1,2,3\n"));
  CHECK_REFUSED(".npz", weft::parse_npy("PK\3\4"));
  CHECK_REFUSED("unknown .npy version 4", weft::parse_npy("\x93NUMPY\4\0\0\0"s));
  CHECK_REFUSED("element type is <c8", weft::parse_npy(with("'<c8'", "()")));
  CHECK_REFUSED("element type is a record", weft::parse_npy(with("[('a', '<f4')]", "()")));
  CHECK_REFUSED("negative size", weft::parse_npy(with("'<f4'", "(-1,)")));
  CHECK_REFUSED("overflows", weft::parse_npy(with("'<f4'", "(4294967296, 4294967296)")));
  CHECK_REFUSED("takes 4000000000000 bytes, but 0 follow",
                weft::parse_npy(with("'<f4'", "(1000000000000,)")));
  CHECK_REFUSED("at most 8 axes", weft::parse_npy(with("'<f4'", "(1,1,1,1,1,1,1,1,1)")));
  CHECK_REFUSED("lacks one of", weft::parse_npy(npy("{'descr': '<f4'}")));

  const std::string whole = weft::format_npy(Floats({3}));
  CHECK_REFUSED("too long", weft::parse_npy(whole + "x"));
  for (std::size_t size = 6; size < whole.size(); ++size) {
    CHECK_REFUSED("truncated", weft::parse_npy(whole.substr(0, size)));
  }
}

TEST_CASE("Files are written whole or not at all", "[io]") {
  const TemporaryFolder folder;
  weft::write_npy(folder.path / "a.npy", Floats({1}, {5}));
  create_directory(folder.path / "taken");
  {
    weft::detail::StagedFiles files;
    files.add(folder.path / "a.npy", "new");
    CHECK_REFUSED("taken: Is a directory", files.add(folder.path / "taken", "new"));
  }
  CHECK(values(weft::read_npy(folder.path / "a.npy")) == Values{5});
  CHECK(folder.entries() == 2);
  CHECK_REFUSED("b.npy: No such file", weft::read_npy(folder.path / "b.npy"));
}
