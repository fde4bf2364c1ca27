// The rules of `@grad`, and the ops that it adds to a package.
#pragma once

#include "check/expr_checker.h"

namespace opc::check {

class PassedBodies;

// Whether every argument that can be a float is one.
bool hasGradient(const Graph& instance, const Signature& signature);

// Notes in the instance how its results depend on its float inputs. With `@grad`, reports what has no derivative.
void checkDifferentiable(ExprChecker& checker, const Signature& signature);

// Fills in Module::gradientOps, before any op is declared.
void findGradientOps(Module& module);

// Checks each `@grad` of the finished package, and puts each derived op after its forward op.
// It derives none that `passed`, if given, knows to have no fault.
void addGradients(Run& run, Module& module, PassedBodies* passed);

}  // namespace opc::check
