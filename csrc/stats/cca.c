#include "stats/cca.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/vector.h"
#include "stats/double_lanes.h"
#include <gsl/gsl_cdf.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

/* A direction whose variance is below this fraction of the largest is rounding error. */
static const double RANK_TOLERANCE = 1e-12;

/* Allocates the result in the arena; its data is NULL if the arena is exhausted. */
static af_dmatrix compute_product(af_product_form form, af_dmatrix a, af_dmatrix b,
                                  af_arena *arena) {
    af_dmatrix out =
        af_dmatrix_new(arena, form == AF_AT_B ? a.cols : a.rows, form == AF_A_BT ? b.rows : b.cols);
    if (!arena->exhausted && out.rows && out.cols) af_dproduct(form, 1, a, b, 0, out);
    return out;
}

/* A copy of `rows` rows and `cols` columns, from row `top` and column `left` on. */
static af_dmatrix copy_block(af_dmatrix m, size_t top, size_t left, size_t rows, size_t cols,
                             af_arena *arena) {
    af_dmatrix out = af_dmatrix_new(arena, rows, cols);
    for (size_t i = 0; !arena->exhausted && i < rows; i++)
        memcpy(af_drow(out, i), af_drow(m, top + i) + left, cols * sizeof(double));
    return out;
}

/* *basis [columns x rank] maps columns with these covariances to uncorrelated ones of unit
 * variance. Overwrites `covariances`. */
static bool compute_whitening_basis(af_dmatrix covariances, af_dmatrix *basis, af_arena *arena,
                                    af_error *err) {
    const size_t n = covariances.rows;
    double *variances = af_alloc(arena, n, sizeof *variances);
    if (!af_arena_ok(arena, err)) return false;
    if (LAPACKE_dsyev(LAPACK_COL_MAJOR, 'V', 'U', (int)n, covariances.data, (int)n, variances))
        return af_fail(err, "the eigendecomposition of the covariance matrix did not converge");
    size_t rank = 0;
    while (rank < n && variances[n - 1 - rank] > RANK_TOLERANCE * variances[n - 1])
        rank++;
    *basis = af_dmatrix_new(arena, n, rank);
    if (!af_arena_ok(arena, err)) return false;
    for (size_t i = 0; i < n; i++)
        for (size_t k = 0; k < rank; k++)
            af_drow(*basis, i)[k] = af_drow(covariances, n - 1 - k)[i] / sqrt(variances[n - 1 - k]);
    return true;
}

/* The full SVD m = left diag(values) right. compute_svd overwrites m. */
typedef struct {
    af_dmatrix left, right;
    double *values;
    size_t count;
} singular_decomposition;

static bool compute_svd(af_dmatrix m, singular_decomposition *out, af_arena *arena, af_error *err) {
    const size_t count = af_min(m.rows, m.cols);
    *out = (singular_decomposition){af_dmatrix_new(arena, m.rows, m.rows),
                                    af_dmatrix_new(arena, m.cols, m.cols),
                                    af_alloc(arena, count, sizeof(double)), count};
    if (!af_arena_ok(arena, err)) return false;
    return count == 0 ||
           !LAPACKE_dgesdd(LAPACK_ROW_MAJOR, 'A', (int)m.rows, (int)m.cols, m.data, (int)m.cols,
                           out->values, out->left.data, (int)m.rows, out->right.data,
                           (int)m.cols) ||
           af_fail(err, "the SVD of the cross-correlation matrix did not converge");
}

static double compute_wilks_lambda(const singular_decomposition *svd, size_t from) {
    double lambda = 1;
    for (size_t k = from; k < svd->count; k++)
        lambda *= fmax(0, 1 - svd->values[k] * svd->values[k]);
    return lambda;
}

/* Rao's F approximation, for sets of p and q variables after the first `root` pairs are removed. */
static void run_rao_test(double *fields, size_t rows, size_t p, size_t q, size_t root) {
    const double a = (double)(p - root), b = (double)(q - root);
    const double power = a * a + b * b > 5 ? sqrt((a * a * b * b - 4) / (a * a + b * b - 5)) : 1;
    const double lambda_root = pow(fields[AF_WILKS], 1 / power);
    fields[AF_DF1] = a * b;
    fields[AF_DF2] = ((double)rows - 1.5 - (double)(p + q) / 2) * power - a * b / 2 + 1;
    fields[AF_F] = (1 - lambda_root) / lambda_root * fields[AF_DF2] / fields[AF_DF1];
    fields[AF_P] =
        lambda_root > 0 ? gsl_cdf_fdist_Q(fields[AF_F], fields[AF_DF1], fields[AF_DF2]) : 0;
    fields[AF_P_PERMUTED] = NAN;
}

typedef struct {
    af_dmatrix u, v; /* All the variates of each set; v has a last column of ones. */
    af_permutations permutations;
    af_dmatrix lambdas; /* [permutations x roots] */
} permutation_job;

/* A tile of products stays in the vector registers. */
enum { TILE_ROWS = 6, TILE_COLS = 2 * AF_DOUBLE_LANES, BLOCK_ROWS = 256 };

/* Adds the outer products of row_count pairs of rows to `products`. The rows are read in place,
 * since gathering and packing them for BLAS costs more than the arithmetic. Up to TILE_COLS values
 * past the end of a row are read, and ignored. */
AF_VECTORISED static void add_outer_products(const double *const *left, const double *const *right,
                                             size_t row_count, af_dmatrix products) {
    for (size_t top = 0; top < products.rows; top += TILE_ROWS)
        for (size_t first = 0; first < products.cols; first += TILE_COLS) {
            af_double_lanes sums[TILE_ROWS][2] = {0};
            for (size_t t = 0; t < row_count; t++) {
                const af_double_lanes *values = (const af_double_lanes *)(right[t] + first);
                const af_double_lanes low = values[0], high = values[1];
                for (size_t i = 0; i < TILE_ROWS; i++) {
                    sums[i][0] += left[t][top + i] * low;
                    sums[i][1] += left[t][top + i] * high;
                }
            }
            double tile[TILE_ROWS][TILE_COLS];
            memcpy(tile, sums, sizeof tile);
            for (size_t i = 0; i < af_min(TILE_ROWS, products.rows - top); i++)
                for (size_t j = 0; j < af_min(TILE_COLS, products.cols - first); j++)
                    af_drow(products, top + i)[first + j] += tile[i][j];
        }
}

/* Accumulates u'v and v'v, block by block, with the tracks of v permuted. */
static void sum_permuted_products(const permutation_job *job, const size_t *permutation,
                                  af_dmatrix cross_products, af_dmatrix self_products) {
    const af_offsets tracks = job->permutations.tracks;
    const double *u_rows[BLOCK_ROWS], *v_rows[BLOCK_ROWS];
    size_t row_count = 0;
    for (size_t track = 0; track < tracks.count; track++) {
        const size_t length = af_get_segment_length(tracks, track),
                     source_length = af_get_segment_length(tracks, permutation[track]);
        const af_dmatrix u = af_drows(job->u, tracks.first[track], length),
                         v = af_drows(job->v, tracks.first[permutation[track]], source_length);
        for (size_t t = 0; t < length; t++) {
            u_rows[row_count] = af_drow(u, t);
            v_rows[row_count] =
                af_drow(v, source_length == length ? t : t * source_length / length);
            __builtin_prefetch(v_rows[row_count]);
            row_count++;
            const bool is_last_row = t + 1 == length && track + 1 == tracks.count;
            if (row_count < BLOCK_ROWS && !is_last_row) continue;
            add_outer_products(u_rows, v_rows, row_count, cross_products);
            add_outer_products(v_rows, v_rows, row_count, self_products);
            row_count = 0;
        }
    }
}

static bool run_permutation(void *context, size_t index, af_error *err) {
    const permutation_job *job = context;
    const af_offsets tracks = job->permutations.tracks;
    const size_t p = job->u.cols, q = job->v.cols - 1;
    const double rows = (double)job->u.rows;
    AF_SCOPED af_arena arena = {0};
    size_t *permutation = af_alloc(&arena, tracks.count, sizeof *permutation);
    const af_dmatrix all_cross_products = af_dmatrix_new(&arena, p, q + 1),
                     all_self_products = af_dmatrix_new(&arena, q + 1, q + 1);
    if (!af_arena_ok(&arena, err)) return false;
    af_random random = af_random_make_stream(job->permutations.seed, index);
    af_random_permutation(&random, permutation, tracks.count);
    /* If all tracks have equal length, the permuted variates stay uncorrelated with unit
     * variance. */
    const bool is_resampled = af_find_max_segment_length(tracks) * tracks.count != job->u.rows;
    sum_permuted_products(job, permutation, all_cross_products,
                          is_resampled ? all_self_products : (af_dmatrix){0});
    const double *sums = af_drow(all_self_products, q);
    for (size_t i = 0; i < q; i++)
        for (size_t j = 0; j < q; j++) {
            double *self_products = &af_drow(all_self_products, i)[j];
            *self_products = (rows - 1) * (is_resampled ? *self_products - sums[i] * sums[j] / rows
                                                        : (rows - 1) * (i == j));
        }
    for (size_t k = 0; k < job->lambdas.cols; k++) {
        const af_dmatrix self_products = copy_block(all_self_products, k, k, q - k, q - k, &arena),
                         cross_products =
                             copy_block(all_cross_products, k, k, p - k, q - k, &arena);
        af_dmatrix basis;
        singular_decomposition svd;
        if (!compute_whitening_basis(self_products, &basis, &arena, err) ||
            !compute_svd(compute_product(AF_A_B, cross_products, basis, &arena), &svd, &arena, err))
            return false;
        af_drow(job->lambdas, index)[k] = compute_wilks_lambda(&svd, 0);
    }
    return true;
}

static bool run_permutation_test(permutation_job *job, af_dmatrix roots, af_arena *arena,
                                 af_monitor *monitor, af_error *err) {
    const size_t count = job->permutations.count;
    job->lambdas = af_dmatrix_new(arena, count, roots.rows);
    af_monitor_expect(monitor, count);
    if (!af_arena_ok(arena, err) || !af_parallel_try(count, run_permutation, job, monitor, err))
        return false;
    double p = 0;
    for (size_t k = 0; k < roots.rows; k++) {
        /* The tolerance makes the identity permutation count as a tie. */
        const double observed = af_drow(roots, k)[AF_WILKS] * (1 + 1e-6) + RANK_TOLERANCE;
        size_t extreme_count = 1;
        for (size_t i = 0; i < count; i++)
            extreme_count += af_drow(job->lambdas, i)[k] <= observed;
        p = fmax(p, (double)extreme_count / (double)(count + 1));
        af_drow(roots, k)[AF_P_PERMUTED] = p;
    }
    return true;
}

typedef struct {
    af_dmatrix correlations, basis;
    const double *standard_deviations;
} whitened_set;

/* Whitens the set of `count` columns that starts at column `first`. */
static bool whiten_set(af_covariances joint, size_t first, size_t count, const char *name,
                       whitened_set *set, af_arena *arena, af_error *err) {
    set->standard_deviations = joint.standard_deviations.data + first;
    for (size_t j = 0; j < count; j++)
        if (!(set->standard_deviations[j] < 1e150))
            return af_fail(err, "column %zu of the %s set is not finite", j + 1, name);
    set->correlations = copy_block(joint.correlations, first, first, count, count, arena);
    return compute_whitening_basis(
               copy_block(joint.correlations, first, first, count, count, arena), &set->basis,
               arena, err) &&
           (set->basis.cols > 0 || af_fail(err, "every column of the %s set is constant", name));
}

/* Converts `weights` from standardised columns to the original units, in place. */
static bool compute_weights_and_loadings(whitened_set set, af_dmatrix weights, af_cca_set *out,
                                         af_arena *arena, af_error *err) {
    *out = (af_cca_set){weights, compute_product(AF_A_B, set.correlations, weights, arena)};
    if (!af_arena_ok(arena, err)) return false;
    for (size_t j = 0; j < weights.rows; j++)
        for (size_t k = 0; k < weights.cols; k++) {
            af_drow(weights, j)[k] *=
                set.standard_deviations[j] > 0 ? 1 / set.standard_deviations[j] : 0;
            if (set.standard_deviations[j] == 0) af_drow(out->loadings, j)[k] = NAN;
        }
    return true;
}

/* Appends `ones_count` columns of ones. Zeros follow the last row, for add_outer_products. */
static af_dmatrix compute_variates(af_dmatrix x, const double *means, af_dmatrix weights,
                                   size_t ones_count, af_arena *arena) {
    const af_dmatrix padded_weights =
        af_dmatrix_new(arena, weights.rows, weights.cols + ones_count);
    for (size_t j = 0; !arena->exhausted && j < weights.rows; j++)
        memcpy(af_drow(padded_weights, j), af_drow(weights, j), weights.cols * sizeof(double));
    const af_dmatrix out = {af_alloc(arena, x.rows * padded_weights.cols + TILE_COLS,
                                     sizeof(double)),
                            x.rows, padded_weights.cols},
                     centre = compute_product(AF_A_B, (af_dmatrix){(double *)means, 1, x.cols},
                                              padded_weights, arena);
    if (arena->exhausted) return out;
    af_dproduct(AF_A_B, 1, x, padded_weights, 0, out);
    for (size_t i = 0; i < out.rows; i++)
        for (size_t k = 0; k < out.cols; k++)
            af_drow(out, i)[k] = k < weights.cols ? af_drow(out, i)[k] - centre.data[k] : 1;
    return out;
}

static void normalise_sign(af_cca *cca, size_t root) {
    double largest = 0;
    for (size_t j = 0; j < cca->x.loadings.rows; j++)
        if (fabs(af_drow(cca->x.loadings, j)[root]) > fabs(largest))
            largest = af_drow(cca->x.loadings, j)[root];
    const af_dmatrix signed_parts[] = {cca->x.weights, cca->x.loadings, cca->y.weights,
                                       cca->y.loadings};
    for (size_t part = 0; largest < 0 && part < 4; part++)
        for (size_t j = 0; j < signed_parts[part].rows; j++)
            af_drow(signed_parts[part], j)[root] *= -1;
}

bool af_fit_cca(af_dmatrix x, af_dmatrix y, af_permutations permutations, af_cca *out,
                af_arena *arena, af_monitor *monitor, af_error *err) {
    if (x.rows < 3 || x.cols == 0 || y.cols == 0)
        return af_fail(err,
                       "the sets have %zu rows, and %zu and %zu columns, but need at least 3 rows "
                       "and 1 column each",
                       x.rows, x.cols, y.cols);
    whitened_set a = {0}, b = {0};
    if (!af_compute_covariances(x, y, &out->joint, arena, err) ||
        !whiten_set(out->joint, 0, x.cols, "first", &a, arena, err) ||
        !whiten_set(out->joint, x.cols, y.cols, "second", &b, arena, err))
        return false;
    const size_t p = a.basis.cols, q = b.basis.cols;
    if (x.rows < p + q + 2)
        return af_fail(err, "%zu rows are too few for %zu variables: at least %zu are required",
                       x.rows, p + q, p + q + 2);
    const af_dmatrix cross_products = compute_product(
        AF_A_B, copy_block(out->joint.correlations, 0, x.cols, x.cols, y.cols, arena), b.basis,
        arena);
    singular_decomposition svd;
    if (!compute_svd(compute_product(AF_AT_B, a.basis, cross_products, arena), &svd, arena, err))
        return false;
    out->roots = af_dmatrix_new(arena, svd.count, AF_ROOT_FIELDS);
    if (!compute_weights_and_loadings(a, compute_product(AF_A_B, a.basis, svd.left, arena), &out->x,
                                      arena, err) ||
        !compute_weights_and_loadings(b, compute_product(AF_A_BT, b.basis, svd.right, arena),
                                      &out->y, arena, err))
        return false;
    for (size_t k = 0; k < svd.count; k++) {
        double *fields = af_drow(out->roots, k);
        fields[AF_CORRELATION] = fmin(1, svd.values[k]);
        fields[AF_WILKS] = compute_wilks_lambda(&svd, k);
        run_rao_test(fields, x.rows, p, q, k);
        normalise_sign(out, k);
    }
    if (permutations.count == 0) return true;
    permutation_job job = {
        .u = compute_variates(x, out->joint.means.data, out->x.weights, 0, arena),
        .v = compute_variates(y, out->joint.means.data + x.cols, out->y.weights, 1, arena),
        .permutations = permutations};
    return run_permutation_test(&job, out->roots, arena, monitor, err);
}
