// Chooses kernels by timing them, and keeps the choices in a file.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <weft/exec/session.hpp>
#include <weft/families.hpp>
#include <weft/io/tuned_choice.hpp>
#include <weft/registry/context.hpp>

namespace weft {

/// Told, before each step is tuned, how many of its segment's steps are done and how many there
/// are.
using TuningProgress = std::function<void(Index done, Index total)>;

namespace detail {

/// The session has just run, on tensors that still exist.
WEFT_API std::vector<TunedChoice> tune_steps(Session& session, double seconds,
                                             const TuningProgress& progress);

/// `families` has the built-in kernels of the program that calls it.
WEFT_API std::string load_tuning_file(Context& context, const std::filesystem::path& file,
                                      const Families& families);

}  // namespace detail

/// Runs the session on these inputs, and times each step's kernels for about `seconds` each. A step
/// with only one is left out. The session is as it was afterwards.
template <detail::ListOf<detail::InputRef> Inputs = detail::InputList>
std::vector<TunedChoice> tune(Session& session, const Inputs& inputs, double seconds = 0.1,
                              const TuningProgress& progress = nullptr) {
  const std::vector<AnyTensor> outputs = session.run(inputs);
  return detail::tune_steps(session, seconds, progress);
}

/// For the context's later calls, plans and sessions.
inline void use_tuning(Context& context, std::span<const TunedChoice> choices) {
  for (const TunedChoice& choice : choices) {
    context.registry().prefer(choice.key, choice.kernel);
  }
}

/// Adds choices to a file, which keeps those for other problems and processors. A file that is not
/// a sound tuning file is left as it is, and refused.
WEFT_API void save_tuning(const std::filesystem::path& file, std::span<const TunedChoice> choices);

inline namespace WEFT_FRONT {

/// Uses a file's choices for this processor, whichever version of weft made them. The result is a
/// note for the user, or empty. A file that is missing, damaged or for other processors changes
/// nothing, and the note says why. It also names any chosen kernel that this program lacks.
[[nodiscard]] inline std::string load_tuning(Context& context, const std::filesystem::path& file) {
  return detail::load_tuning_file(context, file, all_families());
}

}  // namespace WEFT_FRONT
}  // namespace weft

#if !defined(WEFT_RUNTIME)
#include <weft/exec/tuning_definition.hpp>
#endif
