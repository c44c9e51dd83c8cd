/* The lasso by the alternating direction method of multipliers (ADMM), for dense codes. An
 * iteration is one matrix product for a block of rows, whatever their number of non-zeros. */
#pragma once
#include "sparse/lasso_problem.h"

enum { AF_ADMM_MAX_ROWS = 64 };

typedef struct af_admm af_admm;

af_admm *af_admm_new(af_arena *arena, af_lasso problem, af_error *err);
/* Factorises the current Gram matrix. Returns false if it cannot; af_admm_solve must not be called
 * then. */
bool af_admm_factorise(af_admm *solver);
/* Replaces each row of z [at most AF_ADMM_MAX_ROWS x size] that converges by its code. The other
 * rows are unchanged. is_solved [z.rows] receives which rows converged. */
void af_admm_solve(af_admm *solver, af_matrix z, bool *is_solved);
