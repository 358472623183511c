// Tuning: what is chosen, what is stored, and what is ignored.
#include <chrono>
#include <thread>

#include <weft/io/tuning_file.hpp>
#include <weft/model.hpp>

#include "folder.hpp"
#include "tensors.hpp"

using weft::Context;

namespace {

/// A context whose usual matmul kernel is right, but sleeps.
struct Sleepy : Context {
  explicit Sleepy(const weft::ContextOptions& given = {}) : Context{given} {
    registry().add(weft::matmul_operator(),
                   {.name = "sleepy", .backend = "cpu", .run = [](const weft::Call& call) noexcept {
                      std::this_thread::sleep_for(std::chrono::milliseconds{20});
                      return weft::detail::reference::run_matmul(call);
                    }});
  }
};

const weft::Model& classifier() {
  static const auto model = weft::Model::load(WEFT_SOURCE_DIR "/models/mlp");
  return model;
}

std::string first_kernel(const Context& context, Index batch = 8) {
  return std::string{classifier().prepare(context, {{"batch", batch}}).kernels()[0]};
}

const std::vector<weft::TunedChoice>& choices() {
  static const auto found = [] {
    const Sleepy context;
    const Floats x = Random{1}.tensor({8, 16});
    auto session = classifier().prepare(context, {{"batch", 8}});
    const auto before = session.run({x});
    auto tuned = weft::tune(session, {x}, 0);
    CHECK(session.kernels()[0] == "sleepy");
    CHECK(same_bits(session.run({x})[0], before[0]));
    return tuned;
  }();
  return found;
}

}  // namespace

TEST_CASE("A tuned choice holds for its own problem and precision, on any threads", "[model]") {
  const weft::TunedChoice& first = choices().at(0);
  check_contains(first.problem, "matmul(a: f32[8, 16], b: f32[16, 32]");
  CHECK(first.usual_kernel == "sleepy");
  CHECK(first.kernel.starts_with("matmul.f32."));

  Sleepy context{{.threads = 2}};
  auto earlier = classifier().prepare(context, {{"batch", 9}});
  weft::use_tuning(context, choices());
  CHECK(first_kernel(context) == first.kernel);
  check_contains(classifier().prepare(context, {{"batch", 8}}).explain(),
                 first.kernel + ": chosen by tuning");
  CHECK(first_kernel(context, 9) == "sleepy");
  earlier.output_descs({Floats({8, 16})});
  CHECK(earlier.kernels()[0] == "sleepy");
  context.registry().set_priority("reference", 1);
  CHECK(first_kernel(context) == "matmul.any.reference");

  Sleepy strict{{.precision = weft::Precision::strict}};
  weft::use_tuning(strict, choices());
  CHECK(first_kernel(strict) == "sleepy");
}

TEST_CASE("A choice for a dense input also holds when the step reads a view", "[model]") {
  Sleepy context;
  weft::use_tuning(context, choices());
  auto session = classifier().prepare(context, {{"batch", 8}});
  const Floats wider = Random{1}.tensor({8, 20});
  session.output_descs({wider.view().slice(1, 0, 16)});
  CHECK(session.kernels()[0] == choices().at(0).kernel);
}

TEST_CASE("A tuning file keeps other sections, and a foreign or damaged one changes nothing",
          "[model]") {
  const TemporaryFolder folder;
  const auto file = folder.path / "tuning.json";
  const auto check_ignored = [&](const std::string& why) {
    Sleepy context;
    check_contains(weft::load_tuning(context, file), why);
    CHECK(first_kernel(context) == "sleepy");
  };
  check_ignored("cannot read");

  weft::detail::write_tuning(file, {{"another processor", WEFT_VERSION, choices()}});
  check_ignored("it has nothing for this processor");

  weft::save_tuning(file, choices());
  weft::save_tuning(file, std::span{choices()}.last(1));
  const auto sections = weft::detail::read_tuning(file);
  REQUIRE(sections.size() == 2);
  for (const auto& section : sections) {
    CHECK(section.choices.size() == choices().size());
  }
  const std::string sound = weft::detail::read_file(file);
  folder.write("tuning.json", "\xEF\xBB\xBF" + sound);
  Sleepy context;
  CHECK(weft::load_tuning(context, file).empty());
  CHECK(first_kernel(context) == choices()[0].kernel);

  for (const std::string& damaged :
       {sound.substr(0, sound.size() / 2), std::string{R"({"format": "weft-model"})"}}) {
    folder.write("tuning.json", damaged);
    check_ignored("ignoring the tuning file");
    CHECK_REFUSED("will not replace", weft::save_tuning(file, choices()));
    CHECK(weft::detail::read_file(file) == damaged);
  }
}

TEST_CASE("Choices hold whichever version of weft made them, and the latest wins", "[model]") {
  const TemporaryFolder folder;
  const auto file = folder.path / "tuning.json";
  const auto kernel_with_file = [&] {
    Sleepy context;
    CHECK(weft::load_tuning(context, file).empty());
    return first_kernel(context);
  };
  std::vector<weft::TunedChoice> slow = choices();
  slow[0].kernel = "sleepy";
  const std::string here = weft::detail::processor_name();
  weft::detail::write_tuning(file, {{here, "0.0.1", choices()}, {here, "0.0.2", {}}});
  CHECK(kernel_with_file() == choices()[0].kernel);
  weft::detail::write_tuning(file, {{here, "0.0.1", choices()}, {here, "0.0.2", slow}});
  CHECK(kernel_with_file() == "sleepy");
  weft::save_tuning(file, choices());
  CHECK(kernel_with_file() == choices()[0].kernel);
}

TEST_CASE("A choice of a kernel that is gone, or that declines, is passed over", "[model]") {
  for (const std::string kernel : {"no such kernel", "matmul.f32.row_1x8.sse2"}) {
    Sleepy context;
    context.registry().prefer(choices().at(0).key, kernel);
    CHECK(first_kernel(context) == "sleepy");
  }
}

TEST_CASE("A tuning file's unknown kernels get a note, and its other choices hold", "[model]") {
  const TemporaryFolder folder;
  const auto file = folder.path / "tuning.json";
  const auto note_with = [&](const std::vector<std::pair<Index, std::string>>& kernels) {
    std::vector<weft::TunedChoice> all = choices();
    for (const auto& [key, kernel] : kernels) {
      all.push_back({"", key, kernel, 1, "", 2});
    }
    weft::detail::write_tuning(file, {{weft::detail::processor_name(), WEFT_VERSION, all}});
    Sleepy context;
    std::string note = weft::load_tuning(context, file);
    CHECK(first_kernel(context) == choices()[0].kernel);
    return note;
  };
  check_contains(note_with({{1, "gone"}, {2, "gone"}}), R"(does not have: "gone";)");
  check_contains(note_with({{1, "a"}, {2, "b"}, {3, "c"}, {4, "d"}, {5, "e"}, {6, "f"}, {7, "g"}}),
                 R"("d", "e" and 2 more;)");
  CHECK(note_with({{1, "gone"}, {1, "sleepy"}, {2, "softmax.any.teams.gpu"}}).empty());
}
