// Every kernel, and printing. For models, include <weft/model.hpp>.
#pragma once

#include <weft/core/named_attributes.hpp>
#include <weft/core/print.hpp>
#include <weft/operators.hpp>
