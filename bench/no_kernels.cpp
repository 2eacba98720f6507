#include "bench/suite.h"

namespace headcount::suite {

void RunKernels(const Settings& /*settings*/) { Report("skipped", "", "built without CUDA"); }

}  // namespace headcount::suite
