/* Solves the lasso for many rows, by the method that is fastest at the density of their codes. */
#pragma once
#include "sparse/lasso_problem.h"

typedef struct af_lasso_solver af_lasso_solver;

/* For one thread. It borrows the Gram matrix, which may change between calls. */
af_lasso_solver *af_lasso_solver_new(af_arena *arena, af_lasso problem, af_error *err);

/* Replaces each row of z [rows x size] by its code, which meets the KKT conditions to about a
 * thousandth of the penalty. With `warm_start`, a row may start from the previous solution, which
 * is faster for similar rows such as overlapping patches. */
void af_lasso_solve(af_lasso_solver *solver, af_matrix z, bool warm_start);
