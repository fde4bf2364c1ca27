// Recognises a Reduce that tiles can compute: its terms combine values that lack some of its free Indexes with values
// that lack others. Matrix products, distances and convolutions are such.
#pragma once

#include <optional>

#include "schedule/cpu/editor.h"

namespace opc::schedule::cpu {

struct Contraction {
  // What one side gives to the terms.
  struct Side {
    NodeIds loops;  // the Indexes that the other side lacks, the outermost first
    NodeIds operands;
    NodeIds masks;  // the conditions of the filter that this side decides
  };

  ir::NodeId reduce;
  ir::NodeId term;
  NodeIds outer;  // the free Indexes that both sides have
  NodeIds depth;  // those that it binds
  Side rows;
  Side columns;          // it has the innermost free Index
  NodeIds filters;       // the conditions that take both sides
  NodeIds conditions;    // of a sum: those that are the same for all terms
  int cost = 0;          // of a term, given the operands
  bool product = false;  // the term is a product of one float of each side, and has no `filters`
};

std::optional<Contraction> findContraction(Editor& editor, ir::NodeId reduce);

// Turns select(c, v, 0), as a term of a sum, into v under a further filter.
void peelMasks(ir::Builder& build, ir::NodeId& term, ir::NodeId& filter);

}  // namespace opc::schedule::cpu
