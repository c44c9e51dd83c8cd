/* Reads binary numbers of any of NumPy's real types. */
#pragma once
#include "base/array.h"
#include <stdio.h>

typedef struct {
    char kind;   /* 'f' for IEEE 754, 'i' for signed and 'u' for unsigned integers */
    size_t size; /* in bytes: 1 (except for 'f'), 2, 4 or 8 */
    bool is_big_endian;
} af_number_type;

/* Fills `out` from a seekable file. False if the file ends first. */
bool af_read_binary_numbers(FILE *file, af_number_type type, const af_array *out);
