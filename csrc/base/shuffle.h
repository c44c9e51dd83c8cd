/* AF_SHUFFLE(a, b, indices...) selects AF_LANES lanes of two af_lanes; b's indices start at 8. */
#pragma once
#include "base/vector.h"

#ifdef __clang__
#define AF_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int af_lane_indices __attribute__((vector_size(AF_LANES * sizeof(int))));
#define AF_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (af_lane_indices){__VA_ARGS__})
#endif
