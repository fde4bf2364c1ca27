// The variables that a call updates. They are locked from the read to the write, so no concurrent update is lost.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_VARIABLES_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_VARIABLES_H

#include <list>
#include <map>

#include "runtime/python/tensorflow/internals/status.h"
#include "runtime/python/tensorflow/node.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/resource_var.h"

namespace opc::hosted {

class Variables {
 public:
  // The handles follow the node's own inputs, and each stands for the input at one of its `variableInputs`.
  Variables(const Node& node, tf::OpKernelContext& context) {
    const std::vector<int64_t>& positions = node.variableInputs;
    if (node.inputs.size() + positions.size() != static_cast<size_t>(context.num_inputs()))
      throw std::invalid_argument("each variable needs one position");
    std::map<tf::Var*, const char*> names;  // in the order of their addresses, as TensorFlow takes their locks
    int input = static_cast<int>(node.inputs.size());
    for (const int64_t position : positions) {
      const tf::Tensor& handle = context.input(input++);
      if (static_cast<size_t>(position) >= node.inputs.size() || at(position) != nullptr || handle.NumElements() != 1 ||
          !has(*node.inputs[position].argument, OPC_ARGUMENT_REF)) {
        throw std::invalid_argument("each variable must stand for a ref of its own");
      }
      check(tf::LookupResource(&context, handle.flat<tf::ResourceHandle>()(0), &variables_[position]));
      const char* name = node.inputs[position].argument->name;
      if (const auto [other, isNew] = names.emplace(at(position), name); !isNew)
        throw std::invalid_argument(std::string(other->second) + " and " + name +
                                    " are the same variable, but both are written");
    }
    for (const auto& [variable, name] : names) locks_.emplace_back(*variable->mu());
    for (const auto& [position, variable] : variables_) {
      if (!variable->is_initialized || variable->tensor()->dtype() != node.inputs[position].type)
        throw std::invalid_argument(std::string(node.inputs[position].argument->name) +
                                    " is a variable without a value of its type");
    }
  }

  // Null if that input is a plain tensor.
  tf::Var* at(int64_t position) const {
    const auto found = variables_.find(position);
    return found == variables_.end() ? nullptr : found->second.get();
  }

 private:
  std::map<int64_t, tf::core::RefCountPtr<tf::Var>> variables_;
  std::list<tf::mutex_lock> locks_;
};

}  // namespace opc::hosted

#endif
