/* The lasso by coordinate descent on a working set, for codes with many non-zeros among far more
 * atoms. A sweep takes a time that grows with the square of the number of non-zeros. */
#pragma once
#include "sparse/lasso_problem.h"

typedef struct af_descent af_descent;

af_descent *af_descent_new(af_arena *arena, af_lasso problem, af_error *err);
/* Replaces z [size] by its code, starting from initial_code [size], or from zero if that is NULL.
 * Returns false and leaves z unchanged if it does not converge. */
bool af_descent_solve(af_descent *solver, float *z, const float *initial_code);
