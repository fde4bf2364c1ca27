// The variables that a call updates. They are locked from the read to the write, so no concurrent update is lost.
#ifndef OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_VARIABLES_H
#define OPC_RUNTIME_PYTHON_TENSORFLOW_INTERNALS_VARIABLES_H

#include <list>
#include <map>

#include "runtime/python/tensorflow/call.h"
#include "runtime/python/tensorflow/internals/status.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/resource_var.h"

namespace opc::hosted {

class Variables {
 public:
  Variables(const Node& node, tf::OpKernelContext& context) {
    requireVariables(node, reinterpret_cast<TF_OpKernelContext*>(&context));
    std::map<tf::Var*, const char*> names;  // in the order of their addresses, as TensorFlow takes their locks
    int input = static_cast<int>(node.inputs.size());
    for (const int64_t position : node.variableInputs) {
      check(tf::LookupResource(&context, context.input(input++).flat<tf::ResourceHandle>()(0), &variables_[position]));
      const char* name = node.inputs[position].argument->name;
      if (const auto [other, isNew] = names.emplace(at(position), name); !isNew)
        throw sameVariable(other->second, name);
    }
    for (const auto& [variable, name] : names) locks_.emplace_back(*variable->mu());
    for (const auto& [position, variable] : variables_) {
      if (!variable->is_initialized || variable->tensor()->dtype() != node.inputs[position].type)
        throw withoutValue(node.inputs[position].argument->name);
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
