#include "stats/wild_bootstrap.h"
#include "base/vector.h"
#include <gsl/gsl_cdf.h>
#include <string.h>

enum { BLOCK_RESAMPLES = AF_WILD_BLOCK_RESAMPLES, BISECTION_STEPS = 16 };
static const double ALPHA = 0.05;
/* The statistics are of standardised variables, so a smaller standard error is rounding error. */
static const double MIN_STANDARD_ERROR = 1e-7;
/* An interval that extends this many standard errors is unbounded. */
static const double MAX_DISTANCE = 1e8;
/* Equal weights reproduce the sample, and that tie must count in spite of rounding. */
static const float TIE_FACTOR = 0.9999F;

static af_group_scores make_scores(af_arena *arena, size_t group_count, size_t parameter_count) {
    return (af_group_scores){af_alloc(arena, group_count, sizeof(double)),
                             af_alloc(arena, group_count, sizeof(double)),
                             af_matrix_new(arena, group_count, parameter_count)};
}

af_cluster_statistic af_cluster_statistic_new(af_arena *arena, size_t group_count,
                                              size_t parameter_count) {
    return (af_cluster_statistic){.residual = make_scores(arena, group_count, parameter_count),
                                  .slope = make_scores(arena, group_count, parameter_count),
                                  .leverage = af_matrix_new(arena, group_count, parameter_count),
                                  .observed_group_count = group_count};
}

/* Under the hypothesis at a distance of d standard errors, each resample's squared t statistic is
 * (numerator + d numerator_slope)² / (constant + 2 d linear + d² quadratic). */
typedef struct {
    float numerator[BLOCK_RESAMPLES], numerator_slope[BLOCK_RESAMPLES];
    float constant[BLOCK_RESAMPLES], linear[BLOCK_RESAMPLES], quadratic[BLOCK_RESAMPLES];
} resample_block;

typedef struct {
    resample_block *blocks;
    size_t resample_count;
    double critical_t;
} null_distribution;

/* With weights w, a group's refitted jackknife score is w a - l m, where a is its original score, l
 * its leverage, and m = M'w the change in the parameters. Since w² = 1 for Rademacher weights, the
 * sum of their squares is a'a + m'v, with v = (M L'L - 2 diag(a) L)'w. So each resample needs only
 * the weighted sums m and v, of the residual and of the slope: the four parts below.
 *
 * That expansion loses precision for a group of high leverage. Such a group is explicit: its
 * refitted score, which is also linear in w, is one more element of both m and v. With few groups
 * all are explicit, as Webb's weights and exact ties require. */
enum { RESIDUAL_M, RESIDUAL_V, SLOPE_M, SLOPE_V, PART_COUNT };
enum { MAX_ALL_EXPLICIT_GROUPS = 16 };
static const float MAX_IMPLICIT_AMPLIFICATION = 10;
_Static_assert(PART_COUNT *AF_LANES == AF_WILD_SUM_COLS, "a slice has one vector of each part");
_Static_assert(MAX_ALL_EXPLICIT_GROUPS + 1 >= AF_MIN_RADEMACHER_GROUPS, "w² must be 1 otherwise");

typedef struct {
    /* Stacked slices [groups x AF_WILD_SUM_COLS], each with AF_LANES elements of every part.
     * Element 0 of m is the numerator. The parameters follow, and then the explicit groups. */
    af_matrix slices;
    size_t group_count, parameter_count;
    bool *is_explicit;  /* [groups] */
    af_matrix leverage; /* L, with zeros for the explicit groups. */
} quadratic_forms;

static float *get_element(const quadratic_forms *forms, size_t group, size_t part, size_t element) {
    return af_row(forms->slices, element / AF_LANES * forms->group_count + group) +
           part * AF_LANES + element % AF_LANES;
}

static float compute_squared_norm(af_matrix m) { return af_dot(m.data, m.data, m.rows * m.cols); }

/* Returns the number of explicit groups. */
static size_t select_explicit_groups(const af_cluster_statistic *statistic, double standard_error,
                                     const quadratic_forms *forms) {
    const double moment_norm =
        compute_squared_norm(statistic->residual.moments) / (standard_error * standard_error) +
        compute_squared_norm(statistic->slope.moments);
    size_t explicit_count = 0;
    for (size_t g = 0; g < forms->group_count; g++) {
        const af_matrix leverage = af_rows(statistic->leverage, g, 1);
        forms->is_explicit[g] =
            forms->group_count <= MAX_ALL_EXPLICIT_GROUPS ||
            compute_squared_norm(leverage) * moment_norm > MAX_IMPLICIT_AMPLIFICATION;
        if (forms->is_explicit[g])
            explicit_count++;
        else
            memcpy(af_row(forms->leverage, g), leverage.data, leverage.cols * sizeof(float));
    }
    return explicit_count;
}

/* Writes the parts m_part and m_part + 1. `refitted` is M L'L. */
static void pack_scores(af_group_scores scores, double scale, af_matrix leverage,
                        af_matrix refitted, size_t m_part, const quadratic_forms *forms) {
    const size_t parameter_count = forms->parameter_count, v_part = m_part + 1;
    size_t explicit_element = parameter_count + 1;
    for (size_t g = 0; g < forms->group_count; g++) {
        *get_element(forms, g, m_part, 0) = (float)(scale * scores.influence[g]);
        for (size_t k = 0; k < parameter_count; k++) {
            const double cross_term = 2 * scores.jackknife[g] * af_row(forms->leverage, g)[k];
            *get_element(forms, g, m_part, k + 1) = (float)(scale * af_row(scores.moments, g)[k]);
            *get_element(forms, g, v_part, k + 1) =
                (float)(scale * (af_row(refitted, g)[k] - cross_term));
        }
        if (!forms->is_explicit[g]) continue;
        for (size_t other = 0; other < forms->group_count; other++) {
            const double score =
                (other == g ? scores.jackknife[g] : 0) -
                af_dot(af_row(leverage, g), af_row(scores.moments, other), parameter_count);
            *get_element(forms, other, m_part, explicit_element) = (float)(scale * score);
            *get_element(forms, other, v_part, explicit_element) = (float)(scale * score);
        }
        explicit_element++;
    }
}

/* Sets the terms that do not depend on the weights: the implicit groups' sums of squares. */
static void initialise_variances(const af_cluster_statistic *statistic, double standard_error,
                                 const bool *is_explicit, resample_block *block) {
    double constant = 0, linear = 0, quadratic = 0;
    for (size_t g = 0; g < statistic->leverage.rows; g++) {
        if (is_explicit[g]) continue;
        const double residual = statistic->residual.jackknife[g] / standard_error;
        const double slope = statistic->slope.jackknife[g];
        constant += residual * residual;
        linear += residual * slope;
        quadratic += slope * slope;
    }
    for (size_t i = 0; i < BLOCK_RESAMPLES; i++) {
        block->constant[i] = (float)constant;
        block->linear[i] = (float)linear;
        block->quadratic[i] = (float)quadratic;
    }
}

AF_VECTORISED static void accumulate_variances(af_matrix sums, resample_block *block) {
    for (size_t i = 0; i < BLOCK_RESAMPLES; i++) {
        const af_lanes *parts = (const af_lanes *)af_row(sums, i);
        const af_lanes constant = parts[RESIDUAL_M] * parts[RESIDUAL_V];
        const af_lanes linear =
            parts[RESIDUAL_M] * parts[SLOPE_V] + parts[SLOPE_M] * parts[RESIDUAL_V];
        const af_lanes quadratic = parts[SLOPE_M] * parts[SLOPE_V];
        block->constant[i] += af_sum_lanes(&constant);
        block->linear[i] += af_sum_lanes(&linear) / 2;
        block->quadratic[i] += af_sum_lanes(&quadratic);
    }
}

static bool build_quadratic_forms(const af_cluster_statistic *statistic, double standard_error,
                                  quadratic_forms *forms, af_arena *arena, af_error *err) {
    const size_t group_count = statistic->leverage.rows, parameter_count = statistic->leverage.cols;
    *forms = (quadratic_forms){.group_count = group_count,
                               .parameter_count = parameter_count,
                               .is_explicit = af_alloc(arena, group_count, sizeof(bool)),
                               .leverage = af_matrix_new(arena, group_count, parameter_count)};
    const af_matrix gram = af_matrix_new(arena, parameter_count, parameter_count);
    const af_matrix refitted = af_matrix_new(arena, group_count, parameter_count);
    if (!af_arena_ok(arena, err)) return false;
    const size_t explicit_count = select_explicit_groups(statistic, standard_error, forms);
    const size_t slice_count = af_ceil_div(1 + parameter_count + explicit_count, AF_LANES);
    forms->slices = af_matrix_new(arena, slice_count * group_count, AF_WILD_SUM_COLS);
    if (!af_arena_ok(arena, err)) return false;
    af_product(AF_AT_B, 1, forms->leverage, forms->leverage, 0, gram);
    af_product(AF_A_B, 1, statistic->residual.moments, gram, 0, refitted);
    pack_scores(statistic->residual, 1 / standard_error, statistic->leverage, refitted, RESIDUAL_M,
                forms);
    af_product(AF_A_B, 1, statistic->slope.moments, gram, 0, refitted);
    pack_scores(statistic->slope, 1, statistic->leverage, refitted, SLOPE_M, forms);
    return true;
}

static bool resample_statistic(const af_cluster_statistic *statistic, double standard_error,
                               af_wild_weights weights, resample_block *blocks, af_error *err) {
    AF_SCOPED af_arena arena = {0};
    const af_matrix sums = af_matrix_new(&arena, BLOCK_RESAMPLES, AF_WILD_SUM_COLS);
    quadratic_forms forms;
    if (!build_quadratic_forms(statistic, standard_error, &forms, &arena, err)) return false;
    for (size_t index = 0; index < af_count_wild_blocks(weights); index++) {
        resample_block *block = blocks + index;
        initialise_variances(statistic, standard_error, forms.is_explicit, block);
        for (size_t first = 0; first < forms.slices.rows; first += forms.group_count) {
            af_sum_with_wild_weights(weights, index,
                                     af_rows(forms.slices, first, forms.group_count), sums);
            accumulate_variances(sums, block);
            for (size_t i = 0; first == 0 && i < BLOCK_RESAMPLES; i++) {
                block->numerator[i] = af_row(sums, i)[(size_t)RESIDUAL_M * AF_LANES];
                block->numerator_slope[i] = af_row(sums, i)[(size_t)SLOPE_M * AF_LANES];
            }
        }
    }
    return true;
}

/* The fraction of resamples, and the sample itself, whose |t| is at least |distance|. */
AF_VECTORISED static double compute_bootstrap_p(const null_distribution *null, float distance) {
    const float threshold = TIE_FACTOR * distance * distance;
    int extreme_count = 1;
    for (size_t first = 0; first < null->resample_count; first += BLOCK_RESAMPLES) {
        const resample_block *block = null->blocks + first / BLOCK_RESAMPLES;
        const size_t count = af_min(BLOCK_RESAMPLES, null->resample_count - first);
#pragma omp simd reduction(+ : extreme_count)
        for (size_t i = 0; i < count; i++) {
            const float numerator = block->numerator[i] + distance * block->numerator_slope[i];
            const float variance = block->constant[i] + distance * (2 * block->linear[i] +
                                                                    distance * block->quadratic[i]);
            extreme_count += numerator * numerator >= threshold * variance;
        }
    }
    return extreme_count / (double)(null->resample_count + 1);
}

static bool is_rejected(const null_distribution *null, double distance) {
    return fabs(distance) > null->critical_t && compute_bootstrap_p(null, (float)distance) < ALPHA;
}

/* The distance at which the test starts to reject, on the side of `direction` (1 or -1). The test
 * need not be monotonic, so the search keeps the hypothesis of 0 on its own side of the result. */
static double find_critical_distance(const null_distribution *null, double direction,
                                     double distance_to_zero) {
    double accepted = 0, rejected = NAN;
    if (direction * distance_to_zero > 0) {
        if (is_rejected(null, distance_to_zero))
            rejected = distance_to_zero;
        else
            accepted = distance_to_zero;
    }
    for (;;) {
        const double trial = direction * fmax(2 * fabs(accepted), 2 * null->critical_t);
        if (fabs(trial) >= fabs(rejected)) break;
        if (fabs(trial) > MAX_DISTANCE) return direction * INFINITY;
        if (is_rejected(null, trial))
            rejected = trial;
        else
            accepted = trial;
    }
    for (int step = 0; step < BISECTION_STEPS; step++) {
        const double middle = (accepted + rejected) / 2;
        if (is_rejected(null, middle))
            rejected = middle;
        else
            accepted = middle;
    }
    return (accepted + rejected) / 2;
}

void af_set_untested(double estimate, double *out) {
    for (size_t column = 0; column < AF_TEST_COLS; column++)
        out[column] = NAN;
    out[AF_TEST_ESTIMATE] = estimate;
}

bool af_run_wild_bootstrap(const af_cluster_statistic *statistic, af_wild_weights weights,
                           double *out, af_error *err) {
    const double estimate = statistic->estimate;
    af_set_untested(estimate, out);
    if (statistic->observed_group_count < AF_MIN_TESTED_GROUPS) return true;
    const double degrees_of_freedom = (double)statistic->observed_group_count - 1;
    double square_sum = 0;
    for (size_t g = 0; g < statistic->leverage.rows; g++)
        square_sum += pow(statistic->residual.jackknife[g], 2);
    const double standard_error = fmax(sqrt(square_sum), MIN_STANDARD_ERROR);

    AF_SCOPED af_arena arena = {0};
    const size_t block_count = af_count_wild_blocks(weights);
    const null_distribution null = {af_alloc(&arena, block_count, sizeof(resample_block)),
                                    weights.resample_count,
                                    gsl_cdf_tdist_Qinv(ALPHA / 2, degrees_of_freedom)};
    if (!af_arena_ok(&arena, err) ||
        !resample_statistic(statistic, standard_error, weights, null.blocks, err))
        return false;
    const double t = estimate / standard_error;
    out[AF_TEST_LOW] = estimate - standard_error * find_critical_distance(&null, 1, t);
    out[AF_TEST_HIGH] = estimate - standard_error * find_critical_distance(&null, -1, t);
    out[AF_TEST_SE] = standard_error;
    out[AF_TEST_P] = fmax(compute_bootstrap_p(&null, (float)t),
                          2 * gsl_cdf_tdist_Q(fabs(t), degrees_of_freedom));
    return true;
}
