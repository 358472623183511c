// The choice of a back end by its name.
#pragma once

#include <set>
#include <string>

#include <weft/registry/context.hpp>

namespace cli {

std::set<std::string> backends(const weft::Context& context);

/// For "gpu", it names the device that the context now uses, or says why it has none. For the
/// others it gives "". An empty name changes nothing.
std::string prefer_backend(weft::Context& context, const std::string& backend);

}  // namespace cli
