// The format in which calls go to the programs of runtime/runner/, and replies come back. A number is 8 bytes, the
// lowest first; a list or a run of bytes starts with its length; elements are in the target's byte order.
//
//   request    seconds, calls...
//   call       op, each attribute (elements..., or -1), each input (tensors...), 0 or 1 and each output (tensors...)
//   tensor     type, sizes..., strides..., offset, bytes or strings...
//   reply      status, message, the name of an argument with a stray write, each input and output (tensors...)
//
// And for timer.cc:
//
//   request    the most bytes, call
//   reply      status, message, whether the data is at fault, each output (tensors...), and the figures of NativeTiming
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "toolchain/native.h"

namespace opc::toolchain {

std::string encodeRequest(std::span<const NativeCall> calls, std::span<const Signature> signatures, int seconds,
                          const Target& target);

struct Reply {
  NativeResult result;
  std::string strayWrite;
};

// Takes one reply from the front of `replies`, unless it is cut short.
std::optional<Reply> decodeReply(std::string_view& replies, const Signature& signature, const Target& target);

std::string encodeTimingRequest(const NativeCall& call, const Signature& signature, int64_t mostBytes);
std::optional<NativeTiming> decodeTiming(std::string_view reply, const Signature& signature);

}  // namespace opc::toolchain
