// Turns the name=VALUE words of `opc run` into a call.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "driver/native.h"
#include "driver/session.h"

namespace opc::driver {

// Every type attribute that the call needs is set in it. Reports the faults, and then gives nothing.
std::optional<NativeCall> readArguments(Session& session, FileId file, const Signature& signature,
                                        std::span<const std::string> words);

// Where a word of the command line can be pointed at.
Span commandLineSpan(Session& session, std::string word);

}  // namespace opc::driver
