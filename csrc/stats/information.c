#include "stats/information.h"
#include "base/matrix.h"
#include "base/vector.h"
#include "stats/double_lanes.h"
#include <gsl/gsl_cdf.h>

/* Critical values of the uniformity tests: 5% on a 2 x 2 grid, and 1% on a 4 x 4 grid, which
 * detects symmetric patterns that the coarser grid misses. */
static const double CRITICAL_CHI_SQUARED_2X2 = 7.815, CRITICAL_CHI_SQUARED_4X4 = 30.578;
enum { MIN_POINTS_2X2 = 8, MIN_POINTS_4X4 = 32, AXES = 2 };

typedef struct {
    size_t *rank;              /* By index. Ties take the lowest of their ranks. */
    size_t *tie_from, *tie_to; /* By rank: the range of ranks that are tied with it. */
} ranked_axis;

struct af_information_workspace {
    ranked_axis axes[AXES];
    size_t *points, count; /* The indices of the complete pairs. */
    double *scores;        /* Cached normal scores, by twice the mean rank. */
    size_t scored_count;   /* The point count for which `scores` is valid. */
};

af_information_workspace *af_information_workspace_new(af_arena *arena, size_t capacity,
                                                       af_error *err) {
    af_information_workspace workspace = {.points = af_alloc(arena, capacity, sizeof(size_t)),
                                          .scores = af_alloc(arena, 2 * capacity, sizeof(double))};
    for (size_t a = 0; a < AXES; a++)
        workspace.axes[a] = (ranked_axis){af_alloc(arena, capacity, sizeof(size_t)),
                                          af_alloc(arena, capacity, sizeof(size_t)),
                                          af_alloc(arena, capacity, sizeof(size_t))};
    return af_arena_ok(arena, err) ? af_clone(arena, &workspace, sizeof workspace, err) : NULL;
}

static bool is_complete_pair(af_variable x, af_variable y, size_t i) {
    return i < x.count && i < y.count && !isnan(x.values[i]) && !isnan(y.values[i]);
}

static void compute_ranks(af_information_workspace *workspace, ranked_axis a, af_variable variable,
                          af_variable other) {
    size_t count = 0;
    for (size_t k = 0; k < variable.count; k++)
        if (is_complete_pair(variable, other, variable.order[k]))
            workspace->points[count++] = variable.order[k];
    for (size_t from = 0, to = 0; from < count; from = to) {
        while (to < count &&
               variable.values[workspace->points[to]] == variable.values[workspace->points[from]])
            to++;
        for (size_t k = from; k < to; k++) {
            a.rank[workspace->points[k]] = a.tie_from[k] = from;
            a.tie_to[k] = to;
        }
    }
    workspace->count = count;
}

static double compute_copula_bound(af_information_workspace *workspace) {
    const double n = (double)workspace->count;
    if (workspace->scored_count != workspace->count)
        for (size_t k = 1; k < 2 * workspace->count; k++)
            workspace->scores[k] = gsl_cdf_ugaussian_Pinv(((double)k + 1) / (2 * n + 2));
    workspace->scored_count = workspace->count;
    double sums[AXES] = {0}, squares[AXES] = {0}, product = 0;
    for (size_t i = 0; i < workspace->count; i++) {
        double score[AXES];
        for (size_t a = 0; a < AXES; a++) {
            const size_t from = workspace->axes[a].rank[workspace->points[i]];
            score[a] = workspace->scores[from + workspace->axes[a].tie_to[from]];
            sums[a] += score[a];
            squares[a] += score[a] * score[a];
        }
        product += score[0] * score[1];
    }
    const double variance_product =
        (squares[0] - sums[0] * sums[0] / n) * (squares[1] - sums[1] * sums[1] / n);
    const double covariance = product - sums[0] * sums[1] / n;
    if (variance_product <= 0) return 0;
    return -0.5 * log1p(-fmin(1, covariance * covariance / variance_product)) - 0.5 / (n - 2);
}

typedef struct {
    size_t from[AXES], to[AXES]; /* Ranks, so a side's length is its marginal count. */
    size_t *points, count;
} cell;

/* The midpoint of a range of ranks, moved so that ties stay together; `to` if all are tied. */
static size_t find_split_rank(ranked_axis a, size_t from, size_t to) {
    if (from == to) return to;
    const size_t half = from + (to - from) / 2;
    return a.tie_from[half] > from ? a.tie_from[half] : a.tie_to[half];
}

static bool is_non_uniform(const af_information_workspace *workspace, cell c) {
    if (c.count < MIN_POINTS_2X2) return false;
    size_t cuts[AXES][5];
    for (size_t a = 0; a < AXES; a++) {
        cuts[a][0] = c.from[a];
        cuts[a][4] = c.to[a];
        cuts[a][2] = find_split_rank(workspace->axes[a], c.from[a], c.to[a]);
        cuts[a][1] = find_split_rank(workspace->axes[a], c.from[a], cuts[a][2]);
        cuts[a][3] = find_split_rank(workspace->axes[a], cuts[a][2], c.to[a]);
    }
    double observed[4][4] = {0};
    for (size_t i = 0; i < c.count; i++) {
        size_t bin[AXES];
        for (size_t a = 0; a < AXES; a++) {
            const size_t r = workspace->axes[a].rank[c.points[i]];
            bin[a] = (size_t)(r >= cuts[a][1]) + (r >= cuts[a][2]) + (r >= cuts[a][3]);
        }
        observed[bin[0]][bin[1]]++;
    }
    const double density =
        (double)c.count / ((double)(c.to[0] - c.from[0]) * (double)(c.to[1] - c.from[1]));
    double chi_squared_2x2 = 0, chi_squared_4x4 = 0, residual_2x2[2][2] = {0},
           expected_2x2[2][2] = {0};
    for (size_t i = 0; i < 4; i++)
        for (size_t j = 0; j < 4; j++) {
            const double expected = density * (double)(cuts[0][i + 1] - cuts[0][i]) *
                                    (double)(cuts[1][j + 1] - cuts[1][j]);
            const double residual = observed[i][j] - expected;
            if (expected > 0) chi_squared_4x4 += residual * residual / expected;
            residual_2x2[i / 2][j / 2] += residual;
            expected_2x2[i / 2][j / 2] += expected;
        }
    for (size_t i = 0; i < 2; i++)
        for (size_t j = 0; j < 2; j++)
            if (expected_2x2[i][j] > 0)
                chi_squared_2x2 += residual_2x2[i][j] * residual_2x2[i][j] / expected_2x2[i][j];
    return chi_squared_2x2 > CRITICAL_CHI_SQUARED_2X2 ||
           (c.count >= MIN_POINTS_4X4 && chi_squared_4x4 > CRITICAL_CHI_SQUARED_4X4);
}

/* Leaves the lower half along an axis in *c, and returns the upper half. */
static cell split_cell(const af_information_workspace *workspace, cell *c, size_t a) {
    const size_t cut = find_split_rank(workspace->axes[a], c->from[a], c->to[a]);
    size_t below = 0;
    for (size_t i = 0; i < c->count; i++) {
        const size_t point = c->points[i];
        if (workspace->axes[a].rank[point] >= cut) continue;
        c->points[i] = c->points[below];
        c->points[below++] = point;
    }
    cell upper = *c;
    upper.from[a] = c->to[a] = cut;
    upper.points += below;
    upper.count -= below;
    c->count = below;
    return upper;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is about the logarithm of the count.
static double compute_partition_bound(const af_information_workspace *workspace, cell c) {
    if (c.count == 0) return 0;
    if (!is_non_uniform(workspace, c)) {
        const double probability = (double)c.count / (double)workspace->count;
        const double area = (double)(c.to[0] - c.from[0]) * (double)(c.to[1] - c.from[1]);
        return probability * log((double)c.count * (double)workspace->count / area);
    }
    cell halves[2] = {c};
    halves[1] = split_cell(workspace, &halves[0], 0);
    double sum = 0;
    for (size_t side = 0; side < 2; side++) {
        const cell upper = split_cell(workspace, &halves[side], 1);
        sum += compute_partition_bound(workspace, halves[side]) +
               compute_partition_bound(workspace, upper);
    }
    return sum;
}

double af_estimate_mutual_information(af_information_workspace *workspace, af_variable x,
                                      af_variable y) {
    compute_ranks(workspace, workspace->axes[0], x, y);
    compute_ranks(workspace, workspace->axes[1], y, x);
    const size_t n = workspace->count;
    if (n < 3) return NAN;
    if (workspace->axes[0].tie_to[0] == n || workspace->axes[1].tie_to[0] == n) return 0;
    const double copula = compute_copula_bound(workspace);
    return fmax(0, fmax(copula, compute_partition_bound(
                                    workspace, (cell){{0, 0}, {n, n}, workspace->points, n})));
}

void af_compute_prefix_sums(const double *values, size_t count, af_prefix_sums *out) {
    af_prefix_sums sums = {0};
    for (size_t i = 0; i < count; i++) {
        const double difference = values[i] - values[0];
        sums.sum += difference;
        sums.square_sum += difference * difference;
        out[i] = sums;
    }
}

/* The sums over n pairs of (x - x0, y - y0). Shifting by one of the pairs avoids cancellation. */
typedef struct {
    double x0, y0, n, x, y, xx, yy, xy;
} pair_sums;

AF_INLINE pair_sums sum_complete_pairs(af_variable x, af_variable y, size_t count) {
    size_t first = 0;
    while (first < count && !is_complete_pair(x, y, first))
        first++;
    if (first == count) return (pair_sums){0};
    const double x0 = x.values[first], y0 = y.values[first];
    double n = 0, sx = 0, sy = 0, xx = 0, yy = 0, xy = 0;
#pragma omp simd reduction(+ : n, sx, sy, xx, yy, xy)
    for (size_t i = first; i < count; i++) {
        const double dx = x.values[i] - x0, dy = y.values[i] - y0;
        const bool is_missing = isunordered(dx, dy);
        const double a = is_missing ? 0 : dx, b = is_missing ? 0 : dy;
        n += is_missing ? 0 : 1;
        sx += a;
        sy += b;
        xx += a * a;
        yy += b * b;
        xy += a * b;
    }
    return (pair_sums){x0, y0, n, sx, sy, xx, yy, xy};
}

/* Without missing values, only the sum of products depends on the pairing. */
AF_INLINE pair_sums sum_pairs(af_variable x, af_variable y, size_t count) {
    if (!x.prefix_sums || !y.prefix_sums) return sum_complete_pairs(x, y, count);
    const af_prefix_sums x_sums = x.prefix_sums[count - 1], y_sums = y.prefix_sums[count - 1];
    if (isunordered(x_sums.sum, y_sums.sum)) return sum_complete_pairs(x, y, count);
    const double x0 = x.values[0], y0 = y.values[0];
    af_double_lanes even = {0}, odd = {0};
    size_t i = 0;
    for (; i + 2 * AF_DOUBLE_LANES <= count; i += 2 * AF_DOUBLE_LANES) {
        const af_double_lanes *a = (const af_double_lanes *)(x.values + i),
                              *b = (const af_double_lanes *)(y.values + i);
        even += (a[0] - x0) * (b[0] - y0);
        odd += (a[1] - x0) * (b[1] - y0);
    }
    even += odd;
    double xy = (even[0] + even[2]) + (even[1] + even[3]);
    for (; i < count; i++)
        xy += (x.values[i] - x0) * (y.values[i] - y0);
    return (pair_sums){
        x0, y0, (double)count, x_sums.sum, y_sums.sum, x_sums.square_sum, y_sums.square_sum, xy};
}

AF_VECTORISED double af_compute_correlation(af_variable x, af_variable y,
                                            double constant_x_result) {
    const size_t count = af_min(x.count, y.count);
    if (count < 3) return NAN;
    const pair_sums s = sum_pairs(x, y, count);
    if (s.n < 3) return NAN;
    const double rounding = 1e-24 * s.n;
    const double xx = s.xx - s.x * s.x / s.n, yy = s.yy - s.y * s.y / s.n;
    if (yy <= rounding * s.y0 * s.y0) return NAN;
    if (xx <= rounding * s.x0 * s.x0) return constant_x_result;
    const double r = (s.xy - s.x * s.y / s.n) / sqrt(xx * yy);
    return r > -1 ? (r < 1 ? r : 1) : -1;
}
