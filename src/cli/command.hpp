// The weft command, for its own program and for the Python package's.
#pragma once

namespace cli {

/// As main(). A process may call it only once.
int run_command(int argc, char** argv);

}  // namespace cli
