/* Standardisation, the RBF kernel and support vector machines. */
#include "bind/bind.h"
#include "learn/kernel.h"
#include "learn/standardise.h"
#include "learn/svm.h"

static int standardise(lua_State *L) {
    luaL_argcheck(L, afl_check_array(L, 1)->dtype == AF_FLOAT32, 1, "must be float32");
    af_matrix x = afl_check_matrix(L, 1);
    afl_call *call = afl_begin_call(L);
    float *mean = afl_push_vector(L, x.cols), *scale = afl_push_vector(L, x.cols);
    afl_require(call, af_standardise(x, mean, scale, &call->err));
    return 2;
}

static int compute_rbf_kernel(lua_State *L) {
    af_dmatrix a = afl_check_dmatrix(L, 1), b = afl_check_dmatrix(L, 2);
    afl_check_size(L, 2, "column count", b.cols, a.cols);
    double gamma = luaL_checknumber(L, 3);
    afl_call *call = afl_begin_call(L);
    const af_array *kernel =
        afl_push_unfilled(L, (af_array){NULL, a.rows, b.rows, AF_FLOAT64, false});
    afl_require(call, af_compute_rbf_kernel(a, b, gamma, (af_dmatrix){kernel->data, a.rows, b.rows},
                                            &call->err));
    return 1;
}

static int fit_svm(lua_State *L, bool is_classifier) {
    af_dmatrix kernel = afl_check_dmatrix(L, 1), targets = afl_check_dmatrix(L, 2);
    afl_check_size(L, 1, "square kernel's column count", kernel.cols, kernel.rows);
    afl_check_size(L, 2, "row count", targets.rows, kernel.rows);
    af_svm_settings settings = {.is_classifier = is_classifier,
                                .c = afl_check_number_field(L, 3, "c", 1e-9, 1e9)};
    if (!is_classifier) settings.epsilon = afl_check_number_field(L, 3, "epsilon", 0, 1e9);
    afl_call *call = afl_begin_call(L);
    af_dmatrix weights = afl_push_dmatrix(L, targets.rows, targets.cols);
    double *intercepts = afl_push_dvector(L, targets.cols);
    afl_require(call, af_fit_svm(kernel, targets, settings, weights, intercepts, &call->monitor,
                                 &call->err));
    return 2;
}

static int fit_svr(lua_State *L) { return fit_svm(L, false); }
static int fit_svc(lua_State *L) { return fit_svm(L, true); }

void afl_open_learn(lua_State *L) {
    static const luaL_Reg functions[] = {{"standardise", standardise},
                                         {"compute_rbf_kernel", compute_rbf_kernel},
                                         {"fit_svr", fit_svr},
                                         {"fit_svc", fit_svc},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
}
