/* The principal directions of groups of normal scores (see gaussianise.h), and the embedding that
 * shrinks them. A group is a range of columns. Working memory does not grow with the row count. */
#pragma once
#include "base/matrix.h"
#include "base/monitor.h"
#include "base/offsets.h"

typedef struct {
    af_dmatrix directions; /* [count x width], orthonormal. */
    double *variances;     /* [count], in ascending order. */
    double total_variance; /* Of all the group's columns. */
    af_arena arena;        /* Owns the arrays. The caller frees it, after a failure too. */
} af_principal_directions;

/* For each group, finds the principal directions of the normal scores of x whose variances exceed
 * thresholds [groups.count]. out [groups.count] must be zeroed, and x not empty. */
bool af_find_principal_directions(af_matrix x, af_matrix quantiles, af_offsets groups,
                                  const double *thresholds, af_principal_directions *out,
                                  af_monitor *monitor, af_error *err);

/* Maps a group's normal scores z to (z - z D' D) scale, where D is directions [any x width]. */
typedef struct {
    af_matrix directions;
    float scale;
} af_group_transform;

/* out, of x's shape, = the normal scores of x under transforms [groups.count]. Runs in parallel. A
 * row of out is bitwise independent of the other rows. */
bool af_embed(af_matrix x, af_matrix quantiles, af_offsets groups,
              const af_group_transform *transforms, af_matrix out, af_monitor *monitor,
              af_error *err);
