// Boost.Wave behind a plain interface. Wave is very slow to compile, so every decision is left to the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace opc::interop {

// A place in a text that the host has opened. Lines and columns start at 1; the file 0 is the first text.
struct WavePlace {
  uint32_t file;
  size_t line;
  size_t column;
};

// Any of these may throw to end the run. A weight is a number of tokens, in which long tokens count more.
class WaveHost {
 public:
  virtual ~WaveHost() = default;

  // The file for `#include name`, where the name has its quotes or brackets; 0 passes the directive over.
  virtual uint32_t resolve(std::string_view name) = 0;
  virtual std::string open(uint32_t file) = 0;
  virtual void close() = 0;

  // A token of the output; never white space.
  virtual void token(std::string_view text, WavePlace place) = 0;

  // An expansion begins, has its arguments substituted, and ends; after a fault the later steps may be missing.
  // `copies` is how often the definition uses a parameter.
  virtual void beginMacro(WavePlace call, size_t argumentWeight, size_t copies) = 0;
  virtual void substituted(size_t weight) = 0;
  virtual void endMacro(size_t weight) = 0;

  // Wave goes on after a fault. A condition that it cannot evaluate is false; but if it has abandoned what it was
  // doing, and that was a condition, it no longer knows which branch it is in.
  virtual void fault(WavePlace place, std::string_view description, bool abandoned) = 0;
};

void runWave(std::string text, WaveHost& host);

}  // namespace opc::interop
