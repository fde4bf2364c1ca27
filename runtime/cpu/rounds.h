// How generated code runs an op with lists of tensors. rounds.inc does the work.
#ifndef OPC_RUNTIME_CPU_ROUNDS_H
#define OPC_RUNTIME_CPU_ROUNDS_H

#include "runtime/call/rounds.h"

namespace opc::rt {

bool runRounds(Rounds& rounds);

}  // namespace opc::rt

#endif
