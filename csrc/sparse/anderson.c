#include "sparse/anderson.h"
#include "base/vector.h"
#include <float.h>

enum { MEMORY = AF_ANDERSON_MEMORY };
/* The ridge penalty on the weights, relative to the squared norm of the step. */
static const double REGULARISATION = 1e-4;

af_anderson af_anderson_new(af_arena *arena, size_t size) {
    return (af_anderson){.step = af_alloc(arena, size, sizeof(float)),
                         .iterate = af_alloc(arena, size, sizeof(float)),
                         .step_changes = af_matrix_new(arena, MEMORY, size),
                         .iterate_changes = af_matrix_new(arena, MEMORY, size)};
}

/* The weights [MEMORY] of the step changes that best approximate the last step, by Gauss-Jordan
 * elimination on the normal equations. A LAPACK call would cost more than the rest of an iteration.
 */
AF_INLINE void solve_weights(const af_anderson *state, float *weights) {
    const size_t size = state->step_changes.cols;
    const double ridge = REGULARISATION * af_dot_lanes(state->step, state->step, size) + FLT_MIN;
    double system[MEMORY][MEMORY + 1];
    for (size_t i = 0; i < MEMORY; i++) {
        for (size_t j = 0; j < MEMORY; j++)
            system[i][j] = state->products[i][j];
        system[i][i] += ridge + FLT_EPSILON * system[i][i];
        system[i][MEMORY] = af_dot_lanes(af_row(state->step_changes, i), state->step, size);
    }
    for (size_t pivot = 0; pivot < MEMORY; pivot++) {
        for (size_t i = 0; i < MEMORY; i++) {
            if (i == pivot) continue;
            const double factor = system[i][pivot] / system[pivot][pivot];
            for (size_t j = pivot; j <= MEMORY; j++)
                system[i][j] -= factor * system[pivot][j];
        }
    }
    for (size_t i = 0; i < MEMORY; i++)
        weights[i] = (float)(system[i][MEMORY] / system[i][i]);
}

AF_VECTORISED void af_anderson_advance(af_anderson *state, float *v, const float *step) {
    const size_t size = state->step_changes.cols, newest = state->iteration % MEMORY;
    float *step_change = af_row(state->step_changes, newest), *last_step = state->step,
          *iterate_change = af_row(state->iterate_changes, newest), *last_iterate = state->iterate;
#pragma omp simd
    for (size_t j = 0; j < size; j++) {
        v[j] += step[j];
        step_change[j] = step[j] - last_step[j];
        iterate_change[j] = v[j] - last_iterate[j];
        last_step[j] = step[j];
        last_iterate[j] = v[j];
    }
    for (size_t i = 0; i < MEMORY; i++) {
        state->products[newest][i] =
            af_dot_lanes(step_change, af_row(state->step_changes, i), size);
        state->products[i][newest] = state->products[newest][i];
    }
    /* Until then, the ring buffers hold changes from the previous sequence. */
    if (state->iteration++ < MEMORY) return;
    float weights[MEMORY];
    solve_weights(state, weights);
    for (size_t i = 0; i < MEMORY; i++)
        af_add_scaled(v, -weights[i], af_row(state->iterate_changes, i), size);
}
