// Boost.Wave behind a plain interface, and kept from the constructs that crash it. Wave is very slow to compile, so
// every limit is left to the host.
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

// The use of a macro. A weight is a number of tokens, in which long tokens count more.
struct WaveUse {
  WavePlace call;
  size_t definitionWeight = 0;
  size_t argumentWeight = 0;
  size_t copies = 0;        // how often the definition uses a parameter
  size_t pastes = 0;        // its `##`
  size_t quotes = 0;        // its `#`
  bool isOptional = false;  // a __VA_OPT__, which ends when it is substituted
};

// Any of these may throw to end the run.
class WaveHost {
 public:
  virtual ~WaveHost() = default;

  // The file for `#include name`, where the name has its quotes or brackets; 0 passes the directive over.
  virtual uint32_t resolve(std::string_view name) = 0;
  virtual bool hasHeader(std::string_view name) = 0;
  virtual std::string open(uint32_t file) = 0;
  virtual void close() = 0;

  // A token of the output; never white space.
  virtual void token(std::string_view text, WavePlace place) = 0;

  // An expansion begins, has its arguments substituted, and ends; after a fault the later steps may be missing.
  virtual void beginMacro(const WaveUse& use) = 0;
  virtual void substituted(size_t weight) = 0;
  virtual void endMacro(size_t weight) = 0;

  // Wave goes on after a fault. A condition that it cannot evaluate is false; but if it has abandoned what it was
  // doing, and that was a condition, it no longer knows which branch it is in.
  virtual void fault(WavePlace place, std::string_view description, bool abandoned) = 0;
};

void runWave(std::string text, WaveHost& host);

}  // namespace opc::interop
