/* Sorting of arrays, in ascending order with NaNs last. */
#pragma once
#include "base/array.h"
#include "base/monitor.h"
#include <stdint.h>

/* Sorts each row of `a` into `out` of the same shape and type, on all threads. If `writes_indices`,
 * `out` is float64 and receives the elements' 1-based column indices instead; that sort is stable.
 */
bool af_sort_rows(const af_array *a, const af_array *out, bool writes_indices, af_monitor *monitor,
                  af_error *err);
