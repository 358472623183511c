#include "folder.hpp"
#include "text_model.hpp"

namespace {

using namespace std::string_literals;

std::string safetensors_file(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string{reinterpret_cast<const char*>(&length), 8} + header + data;
}

/// The bool puts what follows it off its alignment.
const std::string small_file = safetensors_file(
    R"({"__metadata__":{"format":"pt"},"t":{"dtype":"BOOL","shape":[1],"data_offsets":[0,1]},)"
    R"("w":{"dtype":"F32","shape":[],"data_offsets":[5,9]},)"
    R"("e":{"dtype":"F32","shape":[0,3],"data_offsets":[1,1]},)"
    R"("b":{"dtype":"BF16","shape":[2],"data_offsets":[1,5]}}  )",
    "\x01\xC0\x3F\x00\xC0\x00\x00\x40\x40"s);

}  // namespace

TEST_CASE("safetensors: misaligned, rank 0, empty, bf16 and metadata", "[io]") {
  const TemporaryFolder folder;
  folder.write("model.safetensors", small_file);
  const auto [tensors, metadata] = weft::read_safetensors(folder.path / "model.safetensors");
  CHECK(metadata.at("format") == "pt");
  CHECK(to_string(tensors.at("e").desc()) == "f32[0, 3]");
  CHECK(values(tensors.at("b")) == Values{1.5, -2});
  CHECK(values(tensors.at("w")) == Values{3});

  const weft::Manifest manifest{.payload = {"model.safetensors"},
                                .inputs = {{"x", weft::DType::f32, {{2}}}},
                                .outputs = {{"y"}},
                                .nodes = {{"Cast", {"b"}, {"c"}, {{{"to", Index{1}}}}},
                                          {"Max", {"c", "x"}, {"m"}},
                                          {"Mul", {"m", "w"}, {"y"}}}};
  weft::write_safetensors_manifest(folder.path, manifest);
  const weft::Context context;
  CHECK(values(weft::Model::load(folder.path).prepare(context).run({filled({2}, -1)})[0]) ==
        Values{4.5, -3});
  CHECK(weft::detail::read_file(folder.path / "model.safetensors") == small_file);
}

TEST_CASE("A damaged safetensors file is refused with the cause", "[io]") {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& bytes, const weft::Limits& limits = {}) {
    folder.write("file", bytes);
    return weft::read_safetensors(folder.path / "file", limits);
  };
  const auto one = [](const std::string& dtype, const std::string& offsets) {
    return safetensors_file(
        R"({"w":{"dtype":")" + dtype + R"(","shape":[1],"data_offsets":)" + offsets + "}}",
        "12345678");
  };
  CHECK_REFUSED("not a safetensors file", read("abc"));
  CHECK_REFUSED("not a safetensors file", read("version https://git-lfs.github.com/spec/v1"));
  CHECK_REFUSED("it is truncated", read(small_file.substr(0, small_file.size() - 1)));
  CHECK_REFUSED("it is too long", read(small_file + "x"));
  CHECK_REFUSED("Limits::manifest_bytes", read(small_file, {.manifest_bytes = 100}));
  CHECK_REFUSED("not valid UTF-8 JSON", read(safetensors_file("{", "")));
  CHECK_REFUSED("w.dtype must be one of F32", read(one("F8_E4M3", "[0,8]")));
  CHECK_REFUSED("data_offsets do not span 4 bytes", read(one("F32", "[0,8]")));
  CHECK_REFUSED("tensor \"w\" starts at byte", read(one("F32", "[4,8]")));
}
