/* Bindings for spectra, spectral features and fingerprints. */
#include "bind/stage.h"
#include "features/fingerprint/duplicates.h"
#include "features/fingerprint/fingerprint.h"
#include "features/spectral/causal_dc_offset.h"
#include "features/spectral/cepstrum.h"
#include "features/spectral/dc_offset.h"
#include "features/spectral/decibels.h"
#include "features/spectral/mel.h"
#include "features/spectral/shape.h"
#include "features/spectral/spectrum.h"
#include <float.h>

AFL_STAGE_FACTORY(make_dc_removal) { return af_dc_removal_stage(); }
AFL_STAGE_FACTORY(make_causal_dc_removal) { return af_causal_dc_removal_stage(); }

AFL_STAGE_FACTORY(make_spectrum) {
    af_spectrum_settings settings = {.size = afl_check_size_field(L, 1, "size", 2, AFL_MAX_FFT),
                                     .hop = afl_check_number_field(L, 1, "hop", 1, 1e9)};
    settings.window = afl_check_size_field(L, 1, "window", 2, settings.size);
    static const char *const tapers[] = {[AF_HANN] = "hann", [AF_HAMMING] = "hamming", NULL};
    settings.taper = afl_check_choice_setting(L, "taper", tapers);
    settings.is_unpadded = afl_get_boolean_field(L, 1, "is_unpadded");
    return af_spectrum_stage(arena, settings, err);
}

AFL_STAGE_FACTORY(make_mel) {
    af_mel_settings settings = {.rate = afl_check_number_field(L, 1, "rate", 1, 1e6),
                                .size = afl_check_size_field(L, 1, "size", 2, AFL_MAX_FFT),
                                .bands = afl_check_size_field(L, 1, "bands", 1, 512)};
    settings.high = afl_check_number_field(L, 1, "high", 1, settings.rate / 2);
    settings.low = afl_check_number_field(L, 1, "low", 0, settings.high - 1);
    return af_mel_stage(arena, settings, err);
}

AFL_STAGE_FACTORY(make_decibels) {
    return af_decibels_stage(arena, (float)afl_check_number_field(L, 1, "floor", FLT_MIN, FLT_MAX),
                             err);
}

AFL_STAGE_FACTORY(make_cepstrum) {
    size_t bands = afl_check_size_field(L, 1, "bands", 1, 512);
    return af_cepstrum_stage(arena, bands, afl_check_size_field(L, 1, "coefficients", 1, bands),
                             err);
}

AFL_STAGE_FACTORY(make_power_centroid) {
    size_t bins = afl_check_size_field(L, 1, "bins", 2, AFL_MAX_FFT);
    return af_power_centroid_stage(arena, bins, afl_check_number_field(L, 1, "spacing", 0, 1e6),
                                   err);
}

AFL_STAGE_FACTORY(make_spectral_shape) {
    size_t bins = afl_check_size_field(L, 1, "bins", AF_SHAPE_BINS, AFL_MAX_FFT);
    return af_spectral_shape_stage(arena, bins, afl_check_number_field(L, 1, "spacing", 0, 1e6),
                                   err);
}

AFL_STAGE_FACTORY(make_fingerprint) { return af_fingerprint_stage(arena, err); }

/* The list of fingerprints at stack index 1. */
static const af_matrix *check_fingerprints(afl_call *call, size_t count) {
    lua_State *L = call->L;
    af_matrix *fingerprints = afl_alloc(call, count, sizeof *fingerprints);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        const af_array *array = afl_check_array(L, -1);
        luaL_argcheck(L, array->dtype == AF_FLOAT32 && array->cols == 1, 1,
                      "a fingerprint must be a float32 matrix with one column");
        fingerprints[i] = afl_check_matrix(L, -1);
        lua_pop(L, 1);
    }
    return fingerprints;
}

static int group_duplicates(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count = lua_rawlen(L, 1);
    afl_call *call = afl_begin_call(L);
    const af_matrix *fingerprints = check_fingerprints(call, count);
    size_t *first_member = afl_alloc(call, count, sizeof *first_member);
    afl_require(call,
                af_group_duplicates(fingerprints, count, first_member, &call->monitor, &call->err));
    afl_push_indices(L, first_member, count);
    return 1;
}

static int match_fingerprints(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count = lua_rawlen(L, 1);
    af_matrix reference = afl_check_matrix(L, 2);
    afl_call *call = afl_begin_call(L);
    const af_matrix *fingerprints = check_fingerprints(call, count);
    double *is_match = afl_push_dvector(L, count);
    afl_require(call, af_match_fingerprints(fingerprints, count, reference, is_match,
                                            &call->monitor, &call->err));
    return 1;
}

void afl_open_spectral(lua_State *L) {
    static const afl_stage_kind stages[] = {{"remove_dc", 2, make_dc_removal},
                                            {"remove_dc_causally", 1, make_causal_dc_removal},
                                            {"spectrum", 2, make_spectrum},
                                            {"mel", 2, make_mel},
                                            {"decibels", 1, make_decibels},
                                            {"cepstrum", 1, make_cepstrum},
                                            {"power_centroid", 2, make_power_centroid},
                                            {"spectral_shape", 2, make_spectral_shape},
                                            {"fingerprint", 1, make_fingerprint},
                                            {0}};
    afl_add_stages(L, stages);
    afl_open_psychoacoustics(L);
    afl_open_tonal_rhythm(L);
    static const luaL_Reg functions[] = {
        {"group_duplicates", group_duplicates}, {"match_fingerprints", match_fingerprints}, {0}};
    luaL_setfuncs(L, functions, 0);
    lua_pushinteger(L, AF_FINGERPRINT_STRIDE);
    lua_setfield(L, -2, "FINGERPRINT_STRIDE");
}
