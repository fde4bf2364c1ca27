// Stages whose iterations must act one after another.
#pragma once

#include "lower/workspace.h"

namespace opc::lower {

// Makes the first `count` of the stage's loops serial ones. They take no steps unless `runs` is true or absent.
void makeSerial(Workspace& work, ir::Stage& stage, size_t count, ir::NodeId runs = {});

// Appends a stage whose one Write accumulates, as a load and a store. The loops whose steps may reach one element
// become serial.
void addInOrder(Workspace& work, ir::Stage stage);

}  // namespace opc::lower
