/* Four doubles, at any address: the float64 counterpart of af_lanes. */
#pragma once
#include <stddef.h>

#define AF_DOUBLE_LANES ((size_t)4)
typedef double af_double_lanes
    __attribute__((vector_size(AF_DOUBLE_LANES * sizeof(double)), aligned(8), may_alias));
