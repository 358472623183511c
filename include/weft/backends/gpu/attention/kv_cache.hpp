// Appends to a KV cache. In a session `past` is the front of `present`, so only what is added has
// to be written. Addresses are known only in a run, so the launch is sized for that, and its items
// go round as often as it takes when the past has to be copied too.
#pragma once

#include <vector>

#include <weft/backends/gpu/element_maps.hpp>
#include <weft/ops/attention/kv_cache.hpp>

namespace weft::detail::gpu {

/// The macros that start with NEW_ count through the elements of `added`, and those with ALL_
/// through the elements of `present`.
inline constexpr std::string_view kv_cache_code = R"(
#define START(item) (HAS_STARTS ? (long)STARTS((item) * STARTS_STRIDE) : KEPT)
#define FOR_EACH(i, count) for (Index i = ITEM; i < (count); i += get_global_size(0))

KERNEL(append, GROUP_SIZE) {
  FOR_EACH(item, HAS_STARTS ? ITEMS : 0) {
    if (START(item) < 0 || START(item) > LENGTH - ADDED_LENGTH) {
      DOES_NOT_FIT();
    }
  }
  FOR_EACH(i, NEW_COUNT) {
    const long start = START(NEW_ITEM(i));
    if (start >= 0 && start <= LENGTH - ADDED_LENGTH) {
      SET_PRESENT(NEW_IN_PRESENT(i) + (Index)start * TOKEN_STRIDE, ADDED(NEW_IN_ADDED(i)));
    }
  }
  const bool is_in_place = PAST_ADDRESS(0) == PRESENT_ADDRESS(0);
  FOR_EACH(i, (is_in_place || KEPT == 0) && (!HAS_STARTS || KEPT == LENGTH) ? 0 : ALL_COUNT) {
    const Index token = ALL_TOKEN(i);
    const long start = START(ALL_ITEM(i));
    if (token < start || token - ADDED_LENGTH >= start) {
      RAW(PRESENT, ALL_IN_PRESENT(i)) = token < KEPT ? RAW(PAST, ALL_IN_PAST(i)) : 0;
    }
  }
}
)";

inline void describe_append_to_cache(const Problem& problem, ProgramBuilder& program) {
  constexpr Index items_for_the_past = Index{1} << 14;  // Enough to copy it, and few to idle.
  const TensorDesc& added = problem.input(cache_input::added);
  const TensorDesc& past = problem.input(cache_input::past);
  const TensorDesc& starts = problem.input(cache_input::starts);
  const TensorDesc& present = problem.output(0);
  const int axis =
      checked_axis("append_to_cache", problem.attributes<CacheAttributes>().axis, added);
  program.input("ADDED", cache_input::added);
  program.input("PAST", cache_input::past);
  program.input("STARTS", cache_input::starts);
  program.output("PRESENT", 0);
  if (starts.present()) {
    program.fault("DOES_NOT_FIT", does_not_fit_in_cache);
  } else {
    program.define("DOES_NOT_FIT()", {});
  }
  add_raw_elements(program);
  add_offsets(program, "NEW_IN_ADDED", added.shape(), added);
  add_offsets(program, "NEW_IN_PRESENT", added.shape(), present);
  add_index(program, "NEW_ITEM", added.shape(), 0);
  add_offsets(program, "ALL_IN_PAST", present.shape(), past);
  add_offsets(program, "ALL_IN_PRESENT", present.shape(), present);
  add_index(program, "ALL_ITEM", present.shape(), 0);
  add_index(program, "ALL_TOKEN", present.shape(), axis);
  program.number("NEW_COUNT", added.count());
  program.number("ALL_COUNT", present.count());
  program.number("ITEMS", present.size(0));
  program.number("KEPT", past.present() ? past.size(axis) : 0);
  program.number("ADDED_LENGTH", added.size(axis));
  program.number("LENGTH", present.size(axis));
  program.number("TOKEN_STRIDE", present.stride(axis));
  program.number("STARTS_STRIDE", starts.stride(0));
  program.add(kv_cache_code);
  program.launch("append", larger(added.count(), smaller(present.count(), items_for_the_past)),
                 program.group_size());
}

/// An empty result has no work-items to look at the starts.
inline const char* declines_append_to_cache(const Problem& problem,
                                            const DeviceProfile& /*device*/) {
  const bool leaves_unchecked =
      problem.output(0).count() == 0 && problem.input(cache_input::starts).count() > 0;
  return leaves_unchecked ? "the result is empty, but there are starts to check" : nullptr;
}

inline std::vector<Recipes> kv_cache_recipes() {
  return {
      {&append_to_cache_contract,
       {{"append_to_cache.any.elements.gpu", describe_append_to_cache, declines_append_to_cache}}}};
}

}  // namespace weft::detail::gpu
