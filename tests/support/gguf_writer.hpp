// Writes small GGUF files, for the tests and the fuzzer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/half.hpp>

#include "random.hpp"

class GgufWriter {
 public:
  void text(std::string_view key, std::string_view value) {
    add_key(key, 8);
    put_text(keys_, value);
  }

  void size(std::string_view key, std::uint32_t value) {
    add_key(key, 4);
    put(keys_, value);
  }

  void number(std::string_view key, float value) {
    add_key(key, 6);
    put(keys_, value);
  }

  void list_of_one_text(std::string_view key) {
    add_key(key, 9);
    put(keys_, std::uint32_t{8});
    put(keys_, std::uint64_t{1});
    put_text(keys_, "item");
  }

  /// Of reals near 1.
  void vector(std::string_view name, Index size) {
    add_tensor(name, {size}, 0);
    for (Index i = 0; i < size; ++i) {
      put(data_, 1 + random_.real() / 4);
    }
  }

  /// In Q8_0.
  void matrix(std::string_view name, Index rows, Index depth) {
    add_tensor(name, {depth, rows}, 8);
    for (Index i = 0; i < rows * depth; ++i) {
      if (i % 32 == 0) {
        put(data_, weft::Float16{0.002F});
      }
      put(data_, static_cast<std::int8_t>(random_.between(-127, 127)));
    }
  }

  [[nodiscard]] std::string bytes() const {
    std::string file = "GGUF";
    put(file, std::uint32_t{3});
    put(file, tensor_count_);
    put(file, key_count_);
    file += keys_ + tensors_;
    align(file);
    return file + data_;
  }

 private:
  template <class T>
  static void put(std::string& to, T value) {
    to.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  static void put_text(std::string& to, std::string_view value) {
    put(to, std::uint64_t{value.size()});
    to += value;
  }

  static void align(std::string& bytes) { bytes.resize((bytes.size() + 31) / 32 * 32); }

  void add_key(std::string_view key, std::uint32_t kind) {
    ++key_count_;
    put_text(keys_, key);
    put(keys_, kind);
  }

  void add_tensor(std::string_view name, const weft::Dims& innermost_first, std::uint32_t type) {
    ++tensor_count_;
    align(data_);
    put_text(tensors_, name);
    put(tensors_, static_cast<std::uint32_t>(innermost_first.rank()));
    for (const Index size : innermost_first) {
      put(tensors_, size);
    }
    put(tensors_, type);
    put(tensors_, std::uint64_t{data_.size()});
  }

  Random random_{1};
  std::uint64_t key_count_ = 0;
  std::uint64_t tensor_count_ = 0;
  std::string keys_;
  std::string tensors_;
  std::string data_;
};

/// It has a vocabulary of 50, a context of 400, and tied embeddings.
inline std::string small_llama(Index layers = 2, Index width = 64) {
  GgufWriter file;
  file.text("general.architecture", "llama");
  file.list_of_one_text("tokenizer.ggml.tokens");
  file.size("llama.block_count", layers);
  file.size("llama.context_length", 400);
  file.size("llama.embedding_length", width);
  file.size("llama.feed_forward_length", 64);
  file.size("llama.attention.head_count", 2);
  file.size("llama.attention.head_count_kv", 1);
  file.number("llama.attention.layer_norm_rms_epsilon", 1e-5F);
  file.matrix("token_embd.weight", 50, width);
  file.vector("output_norm.weight", width);
  for (Index layer = 0; layer < layers; ++layer) {
    const std::string block = "blk." + std::to_string(layer) + '.';
    file.vector(block + "attn_norm.weight", width);
    file.vector(block + "ffn_norm.weight", width);
    file.matrix(block + "attn_q.weight", width, width);
    file.matrix(block + "attn_k.weight", width / 2, width);
    file.matrix(block + "attn_v.weight", width / 2, width);
    file.matrix(block + "attn_output.weight", width, width);
    file.matrix(block + "ffn_gate.weight", 64, width);
    file.matrix(block + "ffn_up.weight", 64, width);
    file.matrix(block + "ffn_down.weight", width, 64);
  }
  return file.bytes();
}
