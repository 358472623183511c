// From the bytes of an ONNX file to a stored model. tests/python/test_onnx_files.py reads what
// ONNX's own library writes.
#include <cmath>
#include <limits>

#include <weft/formats/onnx/reader.hpp>

#include "catch.hpp"
#include "folder.hpp"
#include "onnx_text.hpp"

namespace onnx_reader {

using weft::DType;
using weft::Index;
using weft::Manifest;
using weft::detail::join;
using weft::detail::StoredModel;
using Texts = std::vector<std::string>;

StoredModel read_bytes(const std::string& bytes, const weft::ExternalData& external = {},
                       const weft::Limits& limits = {}) {
  return weft::detail::read_onnx(std::as_bytes(std::span{bytes}), external, limits);
}

StoredModel read_text(const std::string& text) {
  return read_bytes(onnx_bytes(text));
}

/// A model whose output is the initialiser "w".
std::string weight_model(const std::string& fields) {
  return onnx_bytes(join({"graph{initializer{name'w' ", fields, "} output{name'w'}}"}));
}

std::string sparse_model(const std::string& dims, const std::string& indices) {
  return onnx_bytes(
      join({"graph{sparse_initializer{dims[", dims,
            "] values{name'w' dims:2 data_type:1 float_data[5f 7f]} indices{data_type:7 ", indices,
            "}} output{name'w'}}"}));
}

std::string external_model(const std::string& location, const std::string& more = "") {
  return weight_model(join({"dims:2 data_type:2 data_location:1 external_data{key'location' value'",
                            location, "'} ", more}));
}

/// A model of one node, whose attribute is "a".
StoredModel read_attribute(const std::string& fields) {
  return read_text(join({"graph{node{op_type'Op' attribute{name'a' ", fields, "}} output{1'y'}}"}));
}

template <class T>
std::vector<T> elements_of(const StoredModel& stored, const std::string& name = "w") {
  const auto& tensors = stored.manifest.tensors;
  const auto weight = std::ranges::find(tensors, name, &Manifest::Weight::name);
  REQUIRE(weight != tensors.end());
  REQUIRE(size_of(weight->desc.dtype()) == Index{sizeof(T)});
  const auto* first = static_cast<const T*>(stored.weights[weight - tensors.begin()].get());
  REQUIRE(reinterpret_cast<std::size_t>(first) % alignof(T) == 0);
  return {first, first + weight->desc.count()};
}

template <class T>
void check_elements(const std::string& fields, DType dtype, const std::vector<T>& want) {
  CAPTURE(fields);
  const StoredModel stored = read_bytes(weight_model(fields));
  CHECK(stored.manifest.tensors.at(0).desc.dtype() == dtype);
  CHECK(elements_of<T>(stored) == want);
}

template <class T>
T attribute_of(const StoredModel& stored) {
  return std::get<T>(stored.manifest.nodes.at(0).attributes.values.at("a"));
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) {
    all += text;
  }
  return all;
}

TEST_CASE("An ONNX tensor may store its elements in any of its ways", "[io]") {
  for (const char* elements :
       {"raw_data[1f -2f 3f]", "float_data[1f -2f 3f]",
        "float_data:1f float_data:-2f float_data:3f",
        "float_data[1f] 99'unknown' float_data:-2f float_data[] float_data[3f]",
        "raw_data[9f] raw_data[1f -2f 3f]"}) {
    check_elements<float>(join({"dims[1] dims:3 data_type:1 ", elements}), DType::f32, {1, -2, 3});
  }
  check_elements<double>("dims:2 data_type:11 double_data[0.1d -2d]", DType::f64, {0.1, -2});
  check_elements<double>("dims:2 data_type:11 double_data:0.1d double_data[2d]", DType::f64,
                         {0.1, 2});
  check_elements<Index>("dims:3 data_type:7 int64_data[-1 9223372036854775807] int64_data:300",
                        DType::i64, {-1, INT64_MAX, 300});
  check_elements<std::int32_t>("dims:2 data_type:6 int32_data[-2147483648 7]", DType::i32,
                               {INT32_MIN, 7});
  check_elements<std::uint16_t>("dims:2 data_type:10 int32_data[15360 49152]", DType::f16,
                                {0x3C00, 0xC000});
  check_elements<std::uint16_t>("dims:1 data_type:16 int32_data:16256", DType::bf16, {0x3F80});
  check_elements<std::int8_t>("dims:2 data_type:3 int32_data[-128 127]", DType::i8, {-128, 127});
  check_elements<std::uint8_t>("dims:2 data_type:2 int32_data[255 1]", DType::u8, {255, 1});
  check_elements<std::int16_t>("dims:2 data_type:5 int32_data[-32768 7]", DType::i16, {-32768, 7});
  check_elements<std::uint32_t>("dims:2 data_type:12 uint64_data[4294967295 1]", DType::u32,
                                {4294967295, 1});
  check_elements<std::uint8_t>("dims:2 data_type:9 int32_data[0 1]", DType::boolean, {0, 1});
  check_elements<std::uint8_t>("dims:3 data_type:9 raw_data[0 1 7]", DType::boolean, {0, 1, 1});
  check_elements<float>("data_type:7 data_type:1 float_data:4f", DType::f32, {4});
  check_elements<float>("dims[2 0] data_type:1", DType::f32, {});
}

TEST_CASE("A sparse ONNX tensor is made dense", "[io]") {
  const std::vector<float> dense{0, 5, 0, 0, 0, 7};
  CHECK(elements_of<float>(read_bytes(sparse_model("2 3", "dims:2 int64_data[1 5]"))) == dense);
  CHECK(elements_of<float>(read_bytes(sparse_model("2 3", "dims[2 2] int64_data[0 1 1 2]"))) ==
        dense);
  const StoredModel zeros = read_attribute("sparse_tensor{dims:2 values{dims:0 data_type:7}}");
  CHECK(elements_of<Index>(zeros, attribute_of<weft::TensorAttribute>(zeros).tensor) ==
        std::vector<Index>{0, 0});

  CHECK_REFUSED("index 6 for a size of 6",
                read_bytes(sparse_model("2 3", "dims:2 int64_data[1 6]")));
  CHECK_REFUSED("index -1 for a size of 3",
                read_bytes(sparse_model("2 3", "dims[2 2] int64_data[0 1 1 -1]")));
  CHECK_REFUSED("not i64[2] or i64[2, 2]", read_bytes(sparse_model("2 3", "dims:1 int64_data[1]")));
}

TEST_CASE("ONNX attributes of each kind are read, whether they state it or not", "[io]") {
  const bool is_stated = GENERATE(false, true);
  const auto read = [&](int type, const std::string& value) {
    return read_attribute(is_stated ? join({"type:", type, " ", value}) : value);
  };
  CHECK(attribute_of<double>(read(1, "f:0.1f")) == double{0.1F});
  CHECK(attribute_of<Index>(read(2, "i:-5")) == -5);
  CHECK(attribute_of<std::string>(read(3, "s'gr\xC3\xBCn'")) == "gr\xC3\xBCn");
  CHECK(attribute_of<std::vector<double>>(read(6, "floats:1f floats[2f]")) ==
        std::vector<double>{1, 2});
  CHECK(attribute_of<std::vector<Index>>(read(7, "ints[1 -2] ints:3")) ==
        std::vector<Index>{1, -2, 3});
  CHECK(attribute_of<Texts>(read(8, "strings'a' strings'' strings'a'")) == Texts{"a", "", "a"});
  CHECK(attribute_of<std::vector<Index>>(read(6, "")).empty());
  CHECK(attribute_of<std::string>(read(13, "tp{sequence_type{}}")) == "sequence");
  CHECK(read(5, "g{output{name'z'}}").manifest.nodes[0].graphs.at(0).attribute == "a");

  const StoredModel tensor = read(4, "t{dims:2 data_type:7} t{int64_data[4 5]}");
  CHECK(elements_of<Index>(tensor, attribute_of<weft::TensorAttribute>(tensor).tensor) ==
        std::vector<Index>{4, 5});
}

TEST_CASE("A long or infinite ONNX attribute becomes a weight", "[io]") {
  const auto name_of = [](const StoredModel& stored) {
    return attribute_of<weft::TensorAttribute>(stored).tensor;
  };
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const StoredModel one = read_attribute("f:-inf");
  CHECK(elements_of<float>(one, name_of(one)) == std::vector{-infinity});
  CHECK(one.manifest.tensors[0].desc.rank() == 0);
  const StoredModel floats = read_attribute("floats:1f floats:inf");
  CHECK(elements_of<float>(floats, name_of(floats)) == std::vector{1.0F, infinity});
  const StoredModel zero = read_attribute("f:-0f");
  CHECK(std::signbit(elements_of<float>(zero, name_of(zero)).at(0)));
  const StoredModel integers = read_attribute(repeated("ints:300 ", 65));
  CHECK(elements_of<Index>(integers, name_of(integers)) == std::vector<Index>(65, 300));

  const StoredModel texts = read_attribute(repeated("strings'x' ", 64) + "strings'y'");
  std::vector<std::int32_t> places(64, 0);
  places.push_back(1);
  CHECK(elements_of<std::int32_t>(texts, name_of(texts)) == places);
  CHECK(attribute_of<weft::TensorAttribute>(texts).texts == Texts{"x", "y"});

  const StoredModel clash = read_text(join(
      {"graph{node{op_type'Op' attribute{name'a' f:-inf}} output{name'", name_of(one), "'}}"}));
  CHECK(name_of(clash) != name_of(one));
  CHECK(elements_of<float>(clash, name_of(clash)) == std::vector{-infinity});
}

TEST_CASE("An ONNX graph's ports keep what they declare", "[io]") {
  const Manifest manifest = read_text(R"(graph{
    input{name'x' type{tensor_type{elem_type:1 shape{dim{dim_param'n'} dim{dim_value:0} dim{}
      dim{dim_value:-1} dim{dim_param'?'} dim{dim_value:3 dim_param'm'} dim{dim_param'm' dim_value:3}}}}}
    input{name's' type{optional_type{elem_type{sequence_type{elem_type{tensor_type{elem_type:7}}}}}}}
    input{name'w' type{tensor_type{elem_type:1 shape{}}}}
    initializer{name'w' data_type:1 float_data:1f}
    output{name'scores' type{sequence_type{elem_type{map_type{}}}}}
    output{name'label' type{tensor_type{elem_type:8 shape{}}}}})")
                                .manifest;
  Texts ports;
  for (const auto* list : {&manifest.inputs, &manifest.overridable, &manifest.outputs}) {
    for (const weft::Port& port : *list) {
      ports.push_back(join({port.name, ": ", port}));
    }
  }
  CHECK(ports == Texts{"x: f32[n, 0, x_2, x_3, x_4, m, 3]", "s: optional sequence of i64",
                       "w: f32[]", "scores: any", "label: any"});
  CHECK(manifest.overridable.size() == 1);
  CHECK(manifest.opsets == weft::Opsets{{"", 1}});
}

TEST_CASE("ONNX subgraphs, functions and opsets are copied", "[io]") {
  const StoredModel stored = read_text(R"(
    graph{node{op_type'F' domain'mine' overload'fast' input'x' input'' output'a' name'call'}}
    opset_import{domain'ai.onnx' version:13} opset_import{domain'mine' version:2}
    graph{node{op_type'Loop' domain'ai.onnx' output'y' attribute{name'body' g{
      input{name'i'} input{name'k'} node{op_type'Add' input'k' input'a' output'b'}
      initializer{name'k' data_type:7 int64_data:4} output{name'b'}}}} output{name'y'}}
    functions{name'F' domain'mine' node{op_type'Uncalled' attribute{name'a' tensors{}}}}
    functions{name'F' domain'mine' overload'fast' input'p' output'q' opset_import{version:18}
      attribute_proto{name'slope' f:2f}
      node{op_type'Elu' input'p' output'q' attribute{name'alpha' type:1 ref_attr_name'slope'}}})");
  const Manifest& manifest = stored.manifest;
  CHECK(manifest.opsets == weft::Opsets{{"", 13}, {"mine", 2}});
  REQUIRE(manifest.nodes.size() == 2);
  const Manifest::Node& call = manifest.nodes[0];
  CHECK(Texts{call.op, call.domain, call.name} == Texts{"F:fast", "mine", "call"});
  CHECK(call.inputs == Texts{"x", ""});
  CHECK(manifest.nodes[1].domain.empty());

  const Manifest::Graph& body = manifest.nodes[1].graphs.at(0);
  CHECK(body.inputs.size() == 1);
  REQUIRE(body.nodes.size() == 2);
  CHECK(Texts{body.nodes[0].op, body.nodes[0].outputs.at(0)} == Texts{"Constant", "k"});
  const auto value = std::get<weft::TensorAttribute>(body.nodes[0].attributes.values.at("value"));
  CHECK(elements_of<Index>(stored, value.tensor) == std::vector<Index>{4});

  CHECK(stored.problems.empty());
  REQUIRE(manifest.functions.size() == 1);
  const Manifest::Function& function = manifest.functions[0];
  CHECK(Texts{function.op, function.domain} == Texts{"F:fast", "mine"});
  CHECK(function.defaults.number("slope", 0) == 2);
  CHECK(function.opsets == weft::Opsets{{"", 18}});
  CHECK(function.nodes.at(0).references.at("alpha") == "slope");
  CHECK(function.nodes[0].attributes.values.empty());
}

TEST_CASE("What an ONNX file has and weft cannot hold is listed, if it is used", "[io]") {
  const StoredModel stored = read_text(
      "graph{node{op_type'Op' input'w' input'deep' attribute{name'a' tensors{}} "
      "attribute{name'b' s'\xFF'} attribute{name'c' t{data_type:99}}} "
      "initializer{name'w' data_type:14} initializer{name'unused' data_type:8} "
      "initializer{name'deep' data_type:1 dims[1 1 1 1 1 1 1 1 1]} "
      "input{name'x' type{tensor_type{elem_type:8}}} output{name'y'}}");
  const char* first =
      "node 0 (Op): attribute a: weft takes no graph here, and no list of tensors, graphs or types";
  CHECK(stored.problems == Texts{first, "node 0 (Op): attribute b: it is not valid UTF-8",
                                 "node 0 (Op): attribute c: weft has no element type 99",
                                 "input \"x\": weft has no element type STRING",
                                 "tensor \"deep\": it has more than 8 axes",
                                 "tensor \"w\": weft has no element type COMPLEX64"});
}

TEST_CASE("Each fault in an ONNX file is refused with its cause", "[io]") {
  const std::pair<std::string, const char*> faults[] = {
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"},
      {" {\"irVersion\": 9}", "it is JSON"},
      {"ir_version: 9\ngraph {\n}\n", "it is text"},
      {"<\n  ir_version: 9\n>\n", "it is text"},
      {"<!DOCTYPE html>", "a web page"},
      {"PK\3\4", "a zip archive"},
      {std::string(9, '\0'), "not in protobuf's binary format"},
      {onnx_bytes("ir_version:9"), "it has no graph"},
      {onnx_bytes("graph{}"), "has no outputs"},
      {onnx_bytes("graph{node{}}"), "node 0 has no operator"},
      {onnx_bytes("graph{output{name'a\xC0\x80'}}"), R"("a??" is not valid UTF-8)"},
      {onnx_bytes("graph{output{name'\xED\xA0\x80'}}"), "not valid UTF-8"},
      {onnx_bytes("graph{output{name'\xE2\x82'}}"), "not valid UTF-8"},
      {onnx_bytes("graph{input{name'x'} input{name'x'} output{name'x'}}"), "defined twice"},
      {onnx_bytes("graph{node{op_type'A' attribute{name'a'} attribute{name'a'}}}"), "given twice"},
      {weight_model("dims:2 data_type:1 raw_data[1f]"), "\"w\": it is f32[2], which takes 8 bytes"},
      {weight_model("dims:2 data_type:7 float_data[1f 2f]"), "has 2 elements, but it holds 0"},
      {weight_model("dims:1 data_type:1 float_data'abcde'"), "ends within a number"},
      {weight_model("dims:1 data_type:7 int64_data'\x80'"), "ends within a number"},
      {weight_model("data_type:7 int64_data'" + repeated("\x80", 10) + "a'"), "too long"},
      {weight_model("dims:-1 data_type:1"), "negative size"},
      {weight_model("dims[4294967296 4294967296] data_type:1"), "overflows"},
  };
  for (const auto& fault : faults) {
    CHECK_REFUSED(fault.second, read_bytes(fault.first));
  }
}

TEST_CASE("An ONNX file that is cut short anywhere is refused", "[io]") {
  const std::string whole = weft::detail::read_file(WEFT_SOURCE_DIR "/models/mlp.onnx");
  CHECK(read_bytes(whole).weights.size() == 4);
  for (std::size_t size = 3; size < whole.size(); ++size) {
    CHECK_REFUSED("truncated", read_bytes(whole.substr(0, size)));
  }
}

TEST_CASE("External data is found, and cannot leave the model's folder", "[io]") {
  using Bytes = std::vector<char>;
  const TemporaryFolder folder;
  folder.write("secret", "no");
  folder.write("model/data/all", "abcde");
  folder.write("model/pointer", "version https://git-lfs.github.com/spec/v1\n");
  const auto read = [&](const std::string& bytes) {
    folder.write("model/model.onnx", bytes);
    return weft::detail::read_onnx(folder.path / "model/model.onnx", {});
  };
  const auto entry = [](const char* key, const char* value) {
    return join({"external_data{key'", key, "' value'", value, "'} "});
  };
  CHECK(elements_of<char>(read(external_model("data/all"))) == Bytes{'a', 'b'});
  CHECK(elements_of<char>(read(external_model(
            "./data/all", entry("offset", "3") + entry("length", "2")))) == Bytes{'d', 'e'});

  for (const std::string& outside :
       Texts{"../secret", "data/../../secret", "..\\secret", (folder.path / "secret").string()}) {
    CHECK_REFUSED("inside the model's folder", read(external_model(outside)));
  }
  CHECK_REFUSED("has no location", read(external_model("")));
  CHECK_REFUSED("missing: No such file", read(external_model("missing")));
  CHECK_REFUSED("Git LFS pointer", read(external_model("pointer")));
  CHECK_REFUSED("is truncated: it has 5 bytes, but the tensor ends at byte 6",
                read(external_model("data/all", entry("offset", "4"))));
  CHECK_REFUSED("external data is 3", read(external_model("data/all", entry("length", "3"))));
  for (const char* offset : {"-1", "1x", "9223372036854775807"}) {
    CHECK_REFUSED("not a size", read(external_model("data/all", entry("offset", offset))));
  }

  const std::string model = external_model("data/all");
  CHECK_REFUSED("in the file \"data/all\"; give load_onnx an ExternalData", read_bytes(model));
  CHECK(elements_of<char>(read_bytes(model, {.folder = folder.path / "model"})) == Bytes{'a', 'b'});
  const std::string given = "xy";
  CHECK(elements_of<char>(read_bytes(
            model, {.files = {{"data/all", std::as_bytes(std::span{given})}}})) == Bytes{'x', 'y'});
}

TEST_CASE("External data is found behind a model cache's symbolic links", "[io]") {
  const TemporaryFolder cache;
  cache.write("blobs/1", external_model("model.onnx_data"));
  cache.write("blobs/2", "ab");
  const std::filesystem::path snapshot = cache.path / "snapshots/main";
  create_directories(snapshot);
  create_symlink("../../blobs/1", snapshot / "model.onnx");
  create_symlink("../../blobs/2", snapshot / "model.onnx_data");
  CHECK(elements_of<char>(weft::detail::read_onnx(snapshot / "model.onnx", {})) ==
        std::vector{'a', 'b'});
}

}  // namespace onnx_reader
