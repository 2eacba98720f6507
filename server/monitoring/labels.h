// A counter's dimensions and labels, as Prometheus can have them.
#pragma once

#include "engine/label.h"
#include "engine/schema.h"

namespace headcount::server {

// One for each dimension: its name, with _ for each character that a label's name cannot have. A
// name that the series have already, or that cannot start so, gets "dimension_" in front.
std::vector<std::string> LabelNames(std::span<const Dimension> dimensions);

// The null label is empty, which Prometheus takes for no label. Bytes that are not UTF-8 are
// escaped.
std::string LabelValue(LabelView label);

}  // namespace headcount::server
