// Every family, listed once. The registry, weft::dispatch, the loaders, the importer's table and
// the docs' table all follow from this.
#pragma once

#include <weft/families/attention.hpp>
#include <weft/families/control.hpp>
#include <weft/families/conv.hpp>
#include <weft/families/copy.hpp>
#include <weft/families/distance.hpp>
#include <weft/families/elementwise.hpp>
#include <weft/families/forest.hpp>
#include <weft/families/gemm.hpp>
#include <weft/families/linalg.hpp>
#include <weft/families/ml.hpp>
#include <weft/families/norm.hpp>
#include <weft/families/pool.hpp>
#include <weft/families/quantize.hpp>
#include <weft/families/random.hpp>
#include <weft/families/recurrent.hpp>
#include <weft/families/reduce.hpp>
#include <weft/families/resample.hpp>
#include <weft/families/select.hpp>
#include <weft/families/shape.hpp>
#include <weft/families/signal.hpp>
#include <weft/families/softmax.hpp>
#include <weft/families/transformer.hpp>

namespace weft::detail::WEFT_FRONT {

inline constexpr Family every_family[] = {
    families::gemm(),        families::quantize(), families::conv(),      families::pool(),
    families::norm(),        families::softmax(),  families::attention(), families::distance(),
    families::elementwise(), families::reduce(),   families::copy(),      families::shape(),
    families::forest(),      families::control(),  families::resample(),  families::transformer(),
    families::ml(),          families::select(),   families::recurrent(), families::linalg(),
    families::signal(),      families::random(),
};

inline const Families& gather_families() {
  // Never destroyed, so that a call from a static destructor still finds it.
  static const auto& all = *new Families{every_family};
  return all;
}

}  // namespace weft::detail::WEFT_FRONT
