// Turns the name=VALUE words of `opc run` into a call.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "check/checker.h"
#include "driver/native.h"
#include "driver/session.h"

namespace opc::driver {

// Every type attribute that the call needs is set in it. Reports the faults, and then gives nothing.
std::optional<NativeCall> readArguments(Session& session, FileId file, const check::Op& op,
                                        std::span<const std::string> words);

// Whether the instance has the types that the call has set so far.
bool hasTypesOf(const check::Instance& instance, const NativeCall& call);

// Where a word of the command line can be pointed at.
Span commandLineSpan(Session& session, std::string word);

}  // namespace opc::driver
