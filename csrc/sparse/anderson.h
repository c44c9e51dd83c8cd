/* Anderson acceleration (type II) of a fixed-point iteration v += step(v). It extrapolates from the
 * last few iterates to the point whose step is smallest by least squares. Convergence is not
 * guaranteed, so the caller needs a stopping test and an iteration limit. */
#pragma once
#include "base/matrix.h"

enum { AF_ANDERSON_MEMORY = 3 };

typedef struct {
    size_t iteration;      /* Set it to 0 to start a new sequence. */
    float *step, *iterate; /* [size]: the last step, and v + step before extrapolation. */
    af_matrix step_changes, iterate_changes;                /* [memory x size]: ring buffers. */
    float products[AF_ANDERSON_MEMORY][AF_ANDERSON_MEMORY]; /* Of the rows of step_changes. */
} af_anderson;

/* Check af_arena_ok before use. */
af_anderson af_anderson_new(af_arena *arena, size_t size);
/* Replaces v [size] by the next iterate, given its step [size]. */
void af_anderson_advance(af_anderson *state, float *v, const float *step);
