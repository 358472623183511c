// Writes ONNX files from a short text, field by field, so that a test can write what no library
// would.
//
//   graph{ ... }        a message
//   name'x'             bytes
//   i:-3 f:1.5f 9:2d    a varint, a float and a double; a number may stand for a field's name
//   dims[2 3]           those, packed
//
// Any text gives some bytes, so a fuzzer may change it freely.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <protozero/pbf_writer.hpp>

class OnnxText {
 public:
  explicit OnnxText(std::string_view text) : rest_{text} {
    while (!rest_.empty()) {
      const std::string name{take_until(" \n{}:['")};
      const char mark = rest_.empty() ? ' ' : rest_.front();
      skip();
      const Field field = find(name);
      if (mark == '{') {
        open_.push_back({field});
      } else if (mark == '}') {
        close();
      } else if (mark == ':') {
        add_number(field.number, std::string{take_until(" \n}")});
      } else if (mark == '[' || mark == '\'') {
        const std::string value{take_until(mark == '[' ? "]" : "'")};
        skip();
        writer().add_bytes(field.number, mark == '[' ? packed(value) : value);
      }
    }
    while (open_.size() > 1) {
      close();
    }
  }

  [[nodiscard]] const std::string& bytes() const { return open_.front().bytes; }

 private:
  struct Field {
    std::uint32_t number = 1;
    std::string message = {};  // Its kind, if it is one.
  };

  struct OpenMessage {
    Field field;
    std::string bytes = {};
  };

  /// By "message.field".
  static const std::map<std::string, Field>& schema() {
    static const std::map<std::string, Field> fields = [] {
      std::istringstream rows{R"(
        model.ir_version 1 -   model.graph 7 graph   model.opset_import 8 opset
        model.functions 25 function   opset.domain 1 -   opset.version 2 -
        function.name 1 -   function.input 4 -   function.output 5 -   function.node 7 node
        function.opset_import 9 opset   function.domain 10 -   function.overload 13 -
        function.attribute_proto 11 attribute
        graph.node 1 node   graph.initializer 5 tensor   graph.sparse_initializer 15 sparse
        graph.input 11 value   graph.output 12 value   graph.value_info 13 value
        node.input 1 -   node.output 2 -   node.name 3 -   node.op_type 4 -   node.domain 7 -
        node.overload 8 -   node.attribute 5 attribute
        attribute.name 1 -   attribute.f 2 -   attribute.i 3 -   attribute.s 4 -
        attribute.t 5 tensor   attribute.g 6 graph   attribute.floats 7 -   attribute.ints 8 -
        attribute.strings 9 -   attribute.tensors 10 tensor   attribute.tp 14 type
        attribute.type 20 -   attribute.ref_attr_name 21 -   attribute.sparse_tensor 22 sparse
        tensor.dims 1 -   tensor.data_type 2 -   tensor.float_data 4 -   tensor.int32_data 5 -
        tensor.int64_data 7 -   tensor.name 8 -   tensor.raw_data 9 -   tensor.double_data 10 -
        tensor.uint64_data 11 -
        tensor.external_data 13 entry   tensor.data_location 14 -   entry.key 1 -   entry.value 2 -
        sparse.values 1 tensor   sparse.indices 2 tensor   sparse.dims 3 -
        value.name 1 -   value.type 2 type
        type.tensor_type 1 dense   type.sequence_type 4 wrapper   type.map_type 5 -
        type.optional_type 9 wrapper   wrapper.elem_type 1 type
        dense.elem_type 1 -   dense.shape 2 shape   shape.dim 1 dim
        dim.dim_value 1 -   dim.dim_param 2 -)"};
      std::map<std::string, Field> all;
      for (std::string name; rows >> name;) {
        rows >> all[name].number >> all[name].message;
      }
      return all;
    }();
    return fields;
  }

  [[nodiscard]] Field find(const std::string& name) const {
    const auto found = schema().find(open_.back().field.message + "." + name);
    const long number = std::clamp(std::strtol(name.c_str(), nullptr, 10), 1L, 18999L);
    return found != schema().end() ? found->second : Field{static_cast<std::uint32_t>(number)};
  }

  std::string_view take_until(std::string_view marks) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(marks));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip() { rest_.remove_prefix(rest_.empty() ? 0 : 1); }

  protozero::pbf_writer writer() { return protozero::pbf_writer{open_.back().bytes}; }

  void close() {
    if (open_.size() > 1) {
      const OpenMessage message = std::move(open_.back());
      open_.pop_back();
      writer().add_bytes(message.field.number, message.bytes);
    }
  }

  static void write_number(protozero::pbf_writer to, std::uint32_t field, const std::string& word) {
    if (word.ends_with('f')) {
      to.add_float(field, std::strtof(word.c_str(), nullptr));
    } else if (word.ends_with('d')) {
      to.add_double(field, std::strtod(word.c_str(), nullptr));
    } else {
      to.add_int64(field, std::strtoll(word.c_str(), nullptr, 10));
    }
  }

  void add_number(std::uint32_t field, const std::string& word) {
    write_number(writer(), field, word);
  }

  /// Each number as a field has it, but without the key.
  static std::string packed(const std::string& words) {
    std::string all;
    std::istringstream list{words};
    for (std::string word; list >> word;) {
      std::string one;
      write_number(protozero::pbf_writer{one}, 1, word);
      all += one.substr(1);
    }
    return all;
  }

  std::string_view rest_;
  std::vector<OpenMessage> open_{{{1, "model"}}};
};

inline std::string onnx_bytes(std::string_view text) {
  return OnnxText{text}.bytes();
}
