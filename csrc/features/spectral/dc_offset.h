/* DC offset removal: audio -> audio. It estimates the offset in a centred window of 8.2 s, so it is
 * non-causal. Unlike a high-pass filter, it has no transient and no phase shift, and audio without
 * a significant offset passes through unchanged. */
#pragma once
#include "stream/stage.h"

af_stage af_dc_removal_stage(void);
