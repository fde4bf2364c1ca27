// Writes the values of a schedule as C++ scalars. A back end derives from it for what it does in lanes.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/cxx/expression.h"
#include "backend/cxx/listing.h"
#include "schedule/schedule.h"

namespace opc::backend {

using namespace schedule;

class ValueWriter {
 public:
  ValueWriter(const Signature& signature, const Schedule& schedule, Listing& code)
      : signature_(signature), schedule_(schedule), code_(code), texts_(schedule.values.size()) {}
  virtual ~ValueWriter() = default;

  // Names a variable for the buffer's view, or for the Index that a loop binds; the caller defines it.
  // `ahead` is for the head of the block that is opened next.
  const std::string& declareView(ir::BufferId id);
  const std::string& declareCounter(LoopId loop, ir::NodeId index, bool ahead = true);
  const std::string& view(ir::BufferId id) const { return views_.at(id); }
  const std::string& counter(LoopId loop, ir::NodeId index) const { return counters_.at({loop, index}); }
  const std::string& counter(LoopId loop) const { return counter(loop, schedule_.loops[loop].index); }

  // Defines the accumulator of a Reduce, with these template arguments after its type, and returns its name.
  std::string defineAccumulator(ValueId reduce, std::string_view widths);
  std::string accumulatorType(ValueId reduce, std::string_view widths) const;
  // The arguments with which an accumulator takes the Reduce's element, which stands at `position`.
  std::string termOf(ValueId reduce, std::string_view position) const;
  void setResult(ValueId reduce, std::string text) { texts_[reduce.index] = {std::move(text)}; }

  // After its operands.
  virtual void write(ValueId id);
  // A value that has been written. Of an affine one, the first lane.
  const Expression& operator[](ValueId id) const { return texts_[id.index]; }
  // The value in every lane; a uniform one stays a scalar.
  virtual Expression lanes(ValueId id) const { return (*this)[id]; }
  // A view and its subscripts, as the arguments of `read`.
  virtual std::string element(ir::BufferId buffer, std::span<const ValueId> indices) const = 0;

  const ir::Buffer& bufferOf(ir::BufferId id) const { return schedule_.kernel->buffers[id]; }
  void cite(const Nest& nest);

 protected:
  virtual Expression compute(ValueId id) const;
  // The function that a Load passes its element to.
  virtual std::string reader(const ir::Node& load) const { return load.proven ? "read" : "readOrZero"; }
  std::string listItems(const ir::Node& attribute) const;
  // A view of a constant table, and the type of one with such elements.
  std::string tableItems(const ir::Node& table) const;
  virtual std::string tableView(Kind kind) const;
  virtual std::string subscript(ValueId id) const;
  std::string nameOf(const ir::Node& node) const;

  const Signature& signature_;
  const Schedule& schedule_;
  Listing& code_;
  std::vector<Expression> texts_;
  std::unordered_map<ir::BufferId, std::string> views_;

 private:
  Expression attribute(ValueId id) const;

  std::unordered_set<std::string_view> tensors_;  // the names that views have taken
  std::map<std::pair<LoopId, ir::NodeId>, std::string> counters_;
};

}  // namespace opc::backend
