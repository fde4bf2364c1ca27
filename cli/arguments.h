#pragma once

#include <functional>
#include <string>
#include <vector>

#include "driver/options.h"

namespace opc::driver {
class Session;
}  // namespace opc::driver

namespace opc::cli {

// What the command line asks for.
struct Request {
  driver::CommonOptions common;
  std::function<void(driver::Session&)> command;
};

// `arguments` are those after the program's name. Throws EnvironmentError for wrong usage.
Request parseArguments(std::vector<std::string> arguments);

}  // namespace opc::cli
