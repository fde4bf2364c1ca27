#pragma once

namespace opc::constant {

// While one exists, this thread's questions about enclosures share a total of work, so that a file of hopeless ones
// ends soon. Work is counted, not timed, so that a verdict is the same on every machine; a unit is roughly a
// nanosecond.
class SharedBudget {
 public:
  static constexpr double kPerQuestion = 2e8;

  SharedBudget();
  SharedBudget(const SharedBudget&) = delete;
  SharedBudget& operator=(const SharedBudget&) = delete;
  ~SharedBudget();

  // What the next question may spend. It shrinks with what is left.
  static double allowance();
  static void charge(double work);
  // Whether so little is left that an undecided question may be the fault of earlier ones.
  static bool exhausted();

 private:
  SharedBudget* outer_;
  double left_;
};

}  // namespace opc::constant
