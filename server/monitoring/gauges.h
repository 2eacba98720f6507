// The metrics that are read when a scrape comes.
#pragma once

#include "server/node.h"

namespace headcount::server {

void ReadGauges(Node& node);

}  // namespace headcount::server
