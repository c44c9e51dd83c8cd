/* The lasso by an active-set method. It converges on any Gram matrix, in a time that grows with the
 * cube of the number of non-zeros. */
#pragma once
#include "sparse/lasso_problem.h"

typedef struct af_active_set af_active_set;

af_active_set *af_active_set_new(af_arena *arena, af_lasso problem, af_error *err);
/* Makes the next row start from zero. Required after a change of the Gram matrix. */
void af_active_set_clear(af_active_set *solver);
/* Replaces z [size] by its code, starting from the previous solution. */
void af_active_set_solve(af_active_set *solver, float *z);
