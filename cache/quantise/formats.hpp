// The rules of a weight's descriptor, and how each format lays its arrays out. Needs no GPU.
#pragma once

#include "cache/quantise/table.hpp"
#include "tilesmith/quantise.h"

namespace tilesmith::cache {

/// What the weight lacks has no lines.
struct Tables {
  Table codes, scales, zeros;
};

struct WeightTables {
  Tables checkpoint, packed;
};

/// Throws InputError, with the rule that the weight breaks.
WeightTables tables_of(const tilesmith_weight& weight);

/// Throws InputError unless the weight was packed, in an order that this library knows.
void check_version(const tilesmith_weight& weight);

/// Sets the fields that follow from the weight.
void describe_b(const tilesmith_weight& weight, tilesmith_problem& problem);

}  // namespace tilesmith::cache
