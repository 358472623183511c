// Every kernel, and printing. For models, include <weft/model.hpp>.
#pragma once

#include <weft/activation.hpp>
#include <weft/core/foreign.hpp>
#include <weft/core/named_attributes.hpp>
#include <weft/core/print.hpp>
#include <weft/map.hpp>
#include <weft/operators.hpp>
