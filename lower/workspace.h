#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "diagnostics/lines.h"
#include "ir/builder.h"
#include "ir/dependence.h"
#include "lower/bounds.h"

namespace opc::lower {

// Thrown when a kernel grows far past Limits::kOperations.
struct TooManyOperations {};

// The number of a `ref` input, and how many updates of it come first.
using UpdateId = std::pair<uint32_t, uint32_t>;

// A kernel that is being lowered, with what the passes share.
struct Workspace {
  Workspace(const Signature& declared, const Lines& source) : signature(declared), lines(source) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  // An Index that has no value if the extent is negative.
  ir::NodeId loop(ir::NodeId extent, uint32_t depth);
  // The Indexes in the order of a nest of loops.
  std::vector<ir::NodeId> nest(ir::IndexSet indexes) const;
  // The depth just inside all the loops that the nodes depend on.
  uint32_t depthWithin(const std::vector<ir::NodeId>& nodes);
  // A Temporary with an element for each value of the loops, whose extents are uniform or have `limits`.
  ir::BufferId addTemporary(std::string name, Kind kind, const std::vector<ir::NodeId>& loops);
  // Indices into such a Temporary. One that is beyond its loop but within the limit goes out of range, to read 0.
  std::vector<ir::NodeId> withinFilled(const std::vector<ir::NodeId>& loops, std::vector<ir::NodeId> indices);
  // The condition that buffer[indices] exists, without the parts that always hold.
  ir::NodeId inRange(ir::BufferId buffer, const std::vector<ir::NodeId>& indices);
  void limitSize() const;
  // The line that generated code cites, or 0.
  uint32_t lineOf(Span span) const { return span.file ? lines.lineOf(span.begin) : 0; }

  const Signature& signature;
  const Lines& lines;
  std::set<UpdateId> accumulating;
  std::map<ir::NodeId, ir::NodeId> limits;  // by extent that is data: a uniform size that it never exceeds
  std::set<ir::NodeId> digits;              // each i / n and i % n that a reshape takes of an Index
  ir::Kernel kernel;
  ir::Builder build{kernel};
  ir::Dependence dependence{kernel};
  Bounds bounds{build, dependence, signature};
};

}  // namespace opc::lower
