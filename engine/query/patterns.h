// Kernels run no regular expressions. Instead the labels of the cells that a scan will read are
// found on the back end, and each is tried once on the host.
#pragma once

#include "engine/query/scan.h"

namespace headcount::HEADCOUNT_BACKEND {

// The same predicate for these parts of one table, with a list of labels in place of each pattern.
Predicate ListMatches(Scratch& scratch, Predicate predicate, const Entries& entries);

}  // namespace headcount::HEADCOUNT_BACKEND
