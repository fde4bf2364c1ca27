// The ops for forward mode and the second order. Only what calls them asks for them, so a package does not list them.
#pragma once

#include <deque>

#include "check/checker.h"

namespace opc::check {

// What the checker gives of a derived op's instantiation: its types, and the kinds of its tensors.
Graph derivedInstance(const Graph::Forward& forward, const Signature& derived);

class WithDerivatives {
 public:
  explicit WithDerivatives(const Package& declared);
  WithDerivatives(const WithDerivatives&) = delete;
  WithDerivatives& operator=(const WithDerivatives&) = delete;

  Package package;  // the declared ops, and then kFurtherDerivations for each that has a derived gradient

 private:
  std::deque<Graph> instances_;
};

}  // namespace opc::check
