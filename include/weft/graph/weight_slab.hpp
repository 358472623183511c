// One block of memory for all of a model's packed weights in blocks. A decoder reads them all for
// each token, and most are smaller than a huge page. Together they get huge pages, and the misses
// in the TLB that this saves are a twentieth of the time.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <set>

#include <weft/graph/graph.hpp>
#include <weft/ops/quantize/block_matmul.hpp>

namespace weft::detail {

/// Packed forms last as long as the model, so nothing is reused. What does not fit goes elsewhere.
class WeightSlab final : public Allocator {
 public:
  explicit WeightSlab(Index bytes) { slab_.reserve(bytes); }

  void* allocate(std::size_t bytes) override {
    const std::size_t room = (bytes + alignment - 1) / alignment * alignment;
    const std::size_t offset = used_.fetch_add(room);
    return offset + room <= slab_.size()
               ? slab_.data() + offset
               : ::operator new(bytes, std::align_val_t{alignment}, std::nothrow);
  }

  void deallocate(void* memory, std::size_t /*bytes*/) noexcept override {
    constexpr std::less<> is_before;
    if (is_before(memory, slab_.data()) || !is_before(memory, slab_.data() + slab_.size())) {
      ::operator delete(memory, std::align_val_t{alignment});
    }
  }

 private:
  Buffer slab_;
  std::atomic<std::size_t> used_{0};
};

WEFT_COLD inline void give_blocks_a_slab(Graph& graph) {
  // With less, the weights stay in the caches, and a last huge page would be much of their memory.
  constexpr Index least_bytes = Index{16} << 20;
  constexpr Index widest_panel = 64;
  std::set<SharedConstant> weights;
  Index bytes = 0;
  for (const Node& node : graph.nodes) {
    if (node.is_among({&block_matmul_contract, &block_gather_contract}) &&
        node.inputs[1].constant != nullptr && weights.insert(node.inputs[1].constant).second) {
      const TensorDesc w = node.inputs[1].constant->operand().desc;
      bytes += w.count() == 0 ? 0 : round_up(w.size(0), widest_panel) * w.size(1);
    }
  }
  if (bytes >= least_bytes && bytes <= graph.model->limits.planned_bytes) {
    const auto slab = std::make_shared<WeightSlab>(bytes);
    for (const SharedConstant& weight : weights) {
      weight->keep_forms_in(slab);
    }
  }
}

}  // namespace weft::detail
