#include "command.hpp"

#include <exception>
#include <iostream>
#include <new>

#include "arguments.hpp"
#include "bench.hpp"
#include "convert.hpp"
#include "generate.hpp"
#include "kernels.hpp"
#include "profile.hpp"
#include "run.hpp"
#include "tune.hpp"
#include "verify.hpp"

namespace {

int execute(const cli::Arguments& arguments) {
  if (arguments.command == "help" || arguments.command == "version") {
    std::cout << (arguments.command == "help" ? cli::usage : "weft " WEFT_VERSION "\n");
    return 0;
  }
  const std::map<std::string, int (*)(const cli::Arguments&)> commands{
      {"run", cli::run},         {"bench", cli::bench},         {"profile", cli::profile},
      {"tune", cli::tune},       {"verify", cli::verify},       {"convert", cli::convert},
      {"kernels", cli::kernels}, {"operators", cli::operators}, {"generate", cli::generate}};
  return commands.at(arguments.command)(arguments);
}

}  // namespace

int cli::run_command(int argc, char** argv) try {
  const int status = execute(cli::parse_arguments(argc, argv));
  if (!std::cout.flush()) {
    weft::fail({"cannot write to standard output"});
  }
  return status;
} catch (const cli::UsageError& error) {
  if (*error.what() != '\0') {
    std::cerr << "weft: " << error.what() << '\n';
  }
  std::cerr << "Try 'weft --help'.\n";
  return 2;
} catch (const std::bad_alloc&) {
  std::cerr << "weft: out of memory\n";
  return 1;
} catch (const weft::Error& error) {
  std::cerr << "weft: " << cli::printable(cli::with_limit_option(error.what())) << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << "weft: " << cli::printable(error.what()) << '\n';
  return 1;
}
