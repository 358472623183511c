// nlohmann/json with limits, and with errors that say which field is wrong.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/io/manifest.hpp>

namespace weft::detail {

using Json = nlohmann::json;

/// A first pass that builds nothing. It stops at a limit, at bad syntax, and at a repeated key,
/// which the parser would settle silently in favour of the last.
class JsonScreen final : public Json::json_sax_t {
 public:
  explicit JsonScreen(const Limits& limits) : limits_{limits} {}

  bool null() override { return value(); }
  bool boolean(bool /*unused*/) override { return value(); }
  bool number_integer(number_integer_t /*unused*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*unused*/) override { return value(); }
  bool number_float(number_float_t /*unused*/, const string_t& /*unused*/) override {
    return value();
  }
  bool string(string_t& /*unused*/) override { return value(); }
  bool binary(binary_t& /*unused*/) override { return value(); }
  bool start_object(std::size_t /*unused*/) override { return open(); }
  bool start_array(std::size_t /*unused*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) {
      fail({"the key \"", name, "\" appears twice in one object"});
    }
    return true;
  }

  bool parse_error(std::size_t /*unused*/, const std::string& /*unused*/,
                   const Json::exception& error) override {
    const std::string_view text = error.what();
    fail({"not valid UTF-8 JSON:", text.substr(text.find(']') + 1, 300)});
  }

 private:
  bool value() {
    check_limit("JSON values", ++values_, "manifest_values", limits_.manifest_values);
    return true;
  }
  bool open() {
    keys_.emplace_back();
    check_limit("JSON nesting", std::ssize(keys_), "manifest_depth", limits_.manifest_depth);
    return value();
  }
  bool close() {
    keys_.pop_back();
    return true;
  }

  Limits limits_;
  Index values_ = 0;
  std::vector<std::set<std::string>> keys_;
};

inline Json parse_json(std::string_view text, const Limits& limits) {
  JsonScreen screen{limits};
  Json::sax_parse(text, &screen);
  return Json::parse(text);
}

/// Whether a value is exactly an Index. Some writers spell 16 as 16.0.
inline bool is_whole(const Json& value) {
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    return std::abs(number) < 0x1p53 && number == std::trunc(number);
  }
  return value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT64_MAX
                                    : value.is_number_integer();
}

/// A JSON value that knows its path, such as `tensors[2].shape`.
class Field {
 public:
  Field(const Json& value, std::string path) : value_{&value}, path_{std::move(path)} {}

  [[nodiscard]] const Json& json() const { return *value_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  [[noreturn]] void refuse(Piece expected) const {
    const std::string found = value_->is_primitive() ? value_->dump(-1, ' ', true).substr(0, 80)
                                                     : join({"an ", value_->type_name()});
    fail({path_.empty() ? "the top level" : path_, " must be ", expected, ", but is ", found});
  }

  /// A null counts as absent.
  [[nodiscard]] bool has(const std::string& key) const {
    require(value_->is_object(), "an object");
    return value_->contains(key) && !value_->at(key).is_null();
  }

  Field operator[](const std::string& key) const {
    std::string path = path_.empty() ? key : join({path_, ".", key});
    if (!has(key)) {
      fail({path, " is missing"});
    }
    return {value_->at(key), std::move(path)};
  }

  [[nodiscard]] std::string text() const {
    require(value_->is_string(), "a text");
    return value_->get<std::string>();
  }

  [[nodiscard]] Index integer() const {
    require(is_whole(*value_), "an integer");
    return value_->get<Index>();
  }

  [[nodiscard]] Index size() const {
    require(integer() >= 0 && integer() <= largest_size, "from 0 to 2^60");
    return integer();
  }

  [[nodiscard]] double number() const {
    require(value_->is_number(), "a number");
    return value_->get<double>();
  }

  /// A vector of `read(item)` for each item of a list.
  template <class Read>
  [[nodiscard]] auto list(const Read& read) const {
    require(value_->is_array(), "a list");
    std::vector<std::invoke_result_t<Read, Field>> items;
    items.reserve(value_->size());
    for (const Json& item : *value_) {
      items.push_back(std::invoke(read, Field{item, join({path_, "[", items.size(), "]"})}));
    }
    return items;
  }

  /// A map of `read(member)` for each member of an object.
  template <class Map, class Read>
  [[nodiscard]] Map members(const Read& read) const {
    require(value_->is_object(), "an object");
    Map map;
    for (const auto& member : value_->items()) {
      map.emplace(member.key(), std::invoke(read, (*this)[member.key()]));
    }
    return map;
  }

 private:
  void require(bool holds, const char* expected) const {
    if (!holds) {
      refuse(expected);
    }
  }

  const Json* value_;
  std::string path_;
};

}  // namespace weft::detail
