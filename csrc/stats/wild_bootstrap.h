/* The restricted wild cluster bootstrap-t, studentised by the cluster jackknife (CR3), with its
 * interval by test inversion. See MacKinnon, Nielsen & Webb (2023), "Fast and reliable jackknife
 * and bootstrap methods for cluster-robust inference". */
#pragma once
#include "stats/wild_weights.h"

/* A linear statistic of the residuals, reduced to sums within groups. */
typedef struct {
    double *influence; /* [groups]: each group's contribution to the estimate. */
    double *jackknife; /* [groups]: how much the estimate falls if the group is left out. */
    af_matrix moments; /* [groups x parameters]: its contribution to all the fitted parameters. */
} af_group_scores;

/* Under the hypothesis that the true value is `estimate` - d, the restricted residuals have the
 * scores `residual` + d * `slope`. */
typedef struct {
    double estimate;
    af_group_scores residual, slope;
    /* [groups x parameters]: refitting lowers a group's jackknife score by its row times the change
     * in the parameters. */
    af_matrix leverage;
    size_t observed_group_count; /* The groups that have data. The others' scores are zero. */
} af_cluster_statistic;

/* Allocates zeroed scores. Check af_arena_ok before use. */
af_cluster_statistic af_cluster_statistic_new(af_arena *arena, size_t group_count,
                                              size_t parameter_count);

enum { AF_MIN_TESTED_GROUPS = 4 };
/* The columns of a test's result. */
enum { AF_TEST_ESTIMATE, AF_TEST_LOW, AF_TEST_HIGH, AF_TEST_SE, AF_TEST_P, AF_TEST_COLS };

/* Writes out [AF_TEST_COLS]: the estimate, and NaN for the rest. */
void af_set_untested(double estimate, double *out);

/* Writes out [AF_TEST_COLS]: the estimate, its 95% interval, its jackknife standard error, and the
 * two-sided p-value of a true value of 0. A p-value is never below that of Student's t with one
 * degree of freedom less than there are groups, which keeps small ones valid. The interval excludes
 * 0 exactly when p is below 0.05. With too few groups, all but the estimate are NaN. */
bool af_run_wild_bootstrap(const af_cluster_statistic *statistic, af_wild_weights weights,
                           double *out, af_error *err);
