/* Gaussian process regression on feature groups. */
#include "learn/gaussian_process.h"
#include "base/gram.h"
#include "bind/bind.h"
#include "learn/embedding.h"
#include "learn/gaussianise.h"
#include "learn/held_out.h"
#include "learn/kernel.h"
#include <math.h>
#include <string.h>

static int compute_quantiles(lua_State *L) {
    const af_matrix x = afl_check_matrix(L, 1);
    afl_call *call = afl_begin_call(L);
    afl_require(call,
                af_compute_quantiles(x, afl_push_matrix(L, x.cols, AF_QUANTILE_COUNT), &call->err));
    return 1;
}

/* The first two arguments: features and their quantiles. */
static af_matrix check_features(lua_State *L, af_matrix *quantiles) {
    const af_matrix x = afl_check_matrix(L, 1);
    *quantiles = afl_check_matrix(L, 2);
    afl_check_shape(L, "quantiles", *quantiles, x.cols, AF_QUANTILE_COUNT);
    return x;
}

static af_matrix push_unfilled_matrix(lua_State *L, size_t rows, size_t cols) {
    return (af_matrix){afl_push_unfilled(L, (af_array){NULL, rows, cols, AF_FLOAT32, false})->data,
                       rows, cols};
}

static af_dmatrix check_square(lua_State *L, int index) {
    const af_dmatrix m = afl_check_dmatrix(L, index);
    afl_check_size(L, index, "square matrix's column count", m.cols, m.rows);
    return m;
}

/* For an argument that is modified in place, and so must not be a converted copy. */
static af_dmatrix check_writable(lua_State *L, int index) {
    luaL_argcheck(L, afl_check_array(L, index)->dtype == AF_FLOAT64, index, "must be float64");
    return afl_check_dmatrix(L, index);
}

static int gaussianise(lua_State *L) {
    af_matrix quantiles;
    const af_matrix x = check_features(L, &quantiles);
    af_gaussianise(x, quantiles, 0, push_unfilled_matrix(L, x.rows, x.cols));
    return 1;
}

static void free_arena(void *arena) { af_arena_free(arena); }

static void push_principal_directions(lua_State *L, const af_principal_directions *found) {
    const af_dmatrix directions = found->directions;
    lua_createtable(L, 0, 3);
    memcpy(afl_push_dmatrix(L, directions.rows, directions.cols).data, directions.data,
           directions.rows * directions.cols * sizeof(double));
    lua_setfield(L, -2, "directions");
    memcpy(afl_push_dmatrix(L, directions.rows, 1).data, found->variances,
           directions.rows * sizeof(double));
    lua_setfield(L, -2, "variances");
    lua_pushnumber(L, found->total_variance);
    lua_setfield(L, -2, "total_variance");
}

static int find_principal_directions(lua_State *L) {
    af_matrix quantiles;
    const af_matrix x = check_features(L, &quantiles);
    luaL_argcheck(L, x.rows > 0, 1, "must have at least one row");
    afl_call *call = afl_begin_call(L);
    const af_offsets groups = afl_check_offsets(call, 3, x.cols);
    const double *thresholds = afl_check_column(L, 4, groups.count);
    af_principal_directions *found = afl_alloc(call, groups.count, sizeof *found);
    for (size_t group = 0; group < groups.count; group++)
        afl_require(call,
                    af_arena_defer(&call->arena, free_arena, &found[group].arena, &call->err));
    afl_require(call, af_find_principal_directions(x, quantiles, groups, thresholds, found,
                                                   &call->monitor, &call->err));
    lua_createtable(L, (int)groups.count, 0);
    for (size_t group = 0; group < groups.count; group++) {
        push_principal_directions(L, &found[group]);
        lua_rawseti(L, -2, (lua_Integer)group + 1);
    }
    return 1;
}

static int embed(lua_State *L) {
    af_matrix quantiles;
    const af_matrix x = check_features(L, &quantiles);
    luaL_checktype(L, 4, LUA_TTABLE);
    afl_call *call = afl_begin_call(L);
    const af_offsets groups = afl_check_offsets(call, 3, x.cols);
    afl_check_size(L, 4, "number of group transforms", lua_rawlen(L, 4), groups.count);
    af_group_transform *transforms = afl_alloc(call, groups.count, sizeof *transforms);
    for (size_t group = 0; group < groups.count; group++) {
        /* The directions stay on the stack, which keeps a converted copy alive. */
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        lua_rawgeti(L, 4, (lua_Integer)group + 1);
        const int index = lua_gettop(L);
        transforms[group].scale = (float)afl_check_number_field(L, index, "scale", 0, INFINITY);
        transforms[group].directions = afl_check_matrix_field(L, index, "shrinkage_directions");
        afl_check_size(L, 4, "width of the shrinkage directions", transforms[group].directions.cols,
                       af_get_segment_length(groups, group));
    }
    afl_require(call,
                af_embed(x, quantiles, groups, transforms, push_unfilled_matrix(L, x.rows, x.cols),
                         &call->monitor, &call->err));
    return 1;
}

static int compute_similarity(lua_State *L) {
    const af_matrix a = afl_check_matrix(L, 1), b = afl_check_matrix(L, 2);
    afl_check_size(L, 2, "column count", b.cols, a.cols);
    const size_t count = af_array_count(afl_check_array(L, 4));
    const double *weights = afl_check_column(L, 4, count);
    afl_call *call = afl_begin_call(L);
    const af_offsets groups = afl_check_offsets(call, 3, a.cols);
    afl_check_size(L, 4, "number of feature group weights", count, groups.count);
    afl_require(call, af_compute_similarity(a, b, groups, weights,
                                            push_unfilled_matrix(L, a.rows, b.rows), &call->monitor,
                                            &call->err));
    return 1;
}

static int compute_cubic_kernel(lua_State *L) {
    af_array shape = *afl_check_array_as(L, 1, AF_FLOAT32);
    const float *similarities = shape.data;
    shape.dtype = AF_FLOAT64;
    af_compute_cubic_kernel(similarities, af_array_count(&shape),
                            afl_push_unfilled(L, shape)->data);
    return 1;
}

static int estimate_noise(lua_State *L) {
    af_projected_targets targets = {.projections = afl_check_dmatrix(L, 2)};
    targets.eigenvalues = afl_check_column(L, 1, targets.projections.cols);
    targets.squared_norms = afl_check_column(L, 3, targets.projections.rows);
    targets.track_count = afl_check_count(L, 4);
    af_estimate_noise(targets, afl_push_dvector(L, targets.projections.rows));
    return 1;
}

static int compute_evidence(lua_State *L) {
    const af_dmatrix kernels = afl_check_dmatrix(L, 1), y = afl_check_dmatrix(L, 2);
    afl_check_size(L, 2, "column count (tracks)", y.cols, kernels.cols);
    luaL_argcheck(L, y.cols > 0 && kernels.rows % y.cols == 0, 1,
                  "must be a stack of square matrices");
    afl_call *call = afl_begin_call(L);
    afl_require(call,
                af_compute_evidence(kernels, y, afl_push_dmatrix(L, kernels.rows / y.cols, y.rows),
                                    &call->monitor, &call->err));
    return 1;
}

static int compute_held_out_residuals(lua_State *L) {
    af_held_out_problem problem = {.eigenvectors = afl_check_dmatrix(L, 1),
                                   .y = afl_check_dmatrix(L, 3),
                                   .projections = afl_check_dmatrix(L, 6)};
    const af_dmatrix y = problem.y;
    const size_t rank = problem.eigenvectors.cols;
    luaL_argcheck(L, rank > 0, 1, "must have at least one column");
    problem.eigenvalues = afl_check_column(L, 2, rank);
    afl_check_size(L, 3, "column count (tracks)", y.cols, problem.eigenvectors.rows);
    problem.noise = afl_check_column(L, 4, y.rows);
    afl_check_size(L, 6, "row count (targets)", problem.projections.rows, y.rows);
    afl_check_size(L, 6, "column count (rank)", problem.projections.cols, rank);
    afl_call *call = afl_begin_call(L);
    problem.groups = afl_check_offsets(call, 5, y.cols);
    afl_require(call, af_compute_held_out_residuals(problem, afl_push_dmatrix(L, y.rows, y.cols),
                                                    &call->monitor, &call->err));
    return 1;
}

static int solve_kernel_ridge(lua_State *L) {
    af_dmatrix kernel = check_square(L, 1);
    const double ridge = luaL_checknumber(L, 2);
    const af_dmatrix y = afl_check_dmatrix(L, 3);
    afl_check_size(L, 3, "column count (tracks)", y.cols, kernel.rows);
    afl_call *call = afl_begin_call(L);
    const af_offsets groups = afl_check_offsets(call, 4, y.cols);
    kernel.data =
        af_clone(&call->arena, kernel.data, kernel.rows * kernel.cols * sizeof(double), &call->err);
    const af_dmatrix dual_weights = afl_push_dmatrix(L, y.rows, y.cols);
    const af_dmatrix residuals = afl_push_dmatrix(L, y.rows, y.cols);
    afl_require(call, kernel.data && af_solve_kernel_ridge(kernel, ridge, y, groups, dual_weights,
                                                           residuals, &call->err));
    return 2;
}

static int compute_inverse_root(lua_State *L) {
    af_dmatrix kernel = check_square(L, 1);
    afl_call *call = afl_begin_call(L);
    kernel.data =
        af_clone(&call->arena, kernel.data, kernel.rows * kernel.cols * sizeof(double), &call->err);
    size_t *pivots = afl_alloc(call, kernel.rows, sizeof *pivots), rank = 0;
    afl_require(call, kernel.data && af_compute_inverse_root(kernel, pivots, &rank, &call->err));
    const af_dmatrix root = afl_push_dmatrix(L, rank, rank);
    for (size_t i = 0; i < rank; i++)
        memcpy(af_drow(root, i), af_drow(kernel, i), (i + 1) * sizeof(double));
    afl_push_indices(L, pivots, rank);
    return 2;
}

static int multiply_triangular(lua_State *L) {
    const af_dmatrix x = check_writable(L, 1), triangular = check_square(L, 2);
    afl_check_size(L, 1, "column count", x.cols, triangular.rows);
    af_multiply_triangular(lua_toboolean(L, 3) ? AF_A_BT : AF_A_B, x, triangular);
    return 0;
}

static int add_gram(lua_State *L) {
    const af_dmatrix sum = check_writable(L, 1), rows = afl_check_dmatrix(L, 2);
    check_square(L, 1);
    afl_check_size(L, 2, "column count", rows.cols, sum.cols);
    af_add_gram(AF_AT_B, rows, sum);
    return 0;
}

void afl_open_gaussian_process(lua_State *L) {
    static const luaL_Reg functions[] = {{"compute_quantiles", compute_quantiles},
                                         {"gaussianise", gaussianise},
                                         {"find_principal_directions", find_principal_directions},
                                         {"embed", embed},
                                         {"compute_similarity", compute_similarity},
                                         {"compute_cubic_kernel", compute_cubic_kernel},
                                         {"estimate_noise", estimate_noise},
                                         {"compute_evidence", compute_evidence},
                                         {"compute_held_out_residuals", compute_held_out_residuals},
                                         {"solve_kernel_ridge", solve_kernel_ridge},
                                         {"compute_inverse_root", compute_inverse_root},
                                         {"multiply_triangular", multiply_triangular},
                                         {"add_gram", add_gram},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
}
