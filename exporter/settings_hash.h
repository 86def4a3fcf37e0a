/* One number for all the settings that packaging/prometheus/drift.rules.yml compares. The rules let two nodes
 * speak for all with the same number, so a setting that they compare must be in it. */
#pragma once

#include "collectors/facts.h"

double settings_hash(const Facts *facts, bool ports_listed);
