#include "io/number.h"
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The powers of ten that a double holds exactly. */
enum { MAX_EXACT_POWER = 22 };
static const double POWERS_OF_TEN[MAX_EXACT_POWER + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static size_t format_with_exponent(char *text, double value, int digits) {
    size_t length = (size_t)snprintf(text, AF_NUMBER_SIZE, "%.*g", digits, value);
    char *comma = strchr(text, ','); /* From a locale that the host program chose. */
    if (comma) *comma = '.';
    return length;
}

size_t af_format_number(char *text, double value, int digits) {
    double magnitude = fabs(value);
    if (magnitude != 0 && (magnitude < 1e-4 || magnitude >= POWERS_OF_TEN[digits] - 0.5))
        return format_with_exponent(text, value, digits);

    /* The usual case needs no exponent, and is several times faster than snprintf. */
    int decimals = 0;
    while (magnitude != 0 && magnitude * POWERS_OF_TEN[decimals] < POWERS_OF_TEN[digits - 1])
        decimals++;
    uint64_t remaining = (uint64_t)llrint(magnitude * POWERS_OF_TEN[decimals]);
    for (; decimals > 0 && remaining % 10 == 0; decimals--)
        remaining /= 10;
    char reversed[AF_NUMBER_SIZE];
    size_t length = 0;
    for (int digit_index = 0; remaining > 0 || digit_index <= decimals;
         digit_index++, remaining /= 10) {
        if (digit_index == decimals && digit_index > 0) reversed[length++] = '.';
        reversed[length++] = (char)('0' + remaining % 10);
    }
    if (value < 0) reversed[length++] = '-';
    for (size_t i = 0; i < length; i++)
        text[i] = reversed[length - 1 - i];
    return length;
}

/* A mantissa of INTEGER_DIGITS digits fits in 64 bits, and so does 5^MAX_INTEGER_POWER. */
enum { INTEGER_DIGITS = 19, MAX_INTEGER_POWER = 27, MAX_DIGITS = 400, MAX_EXPONENT_DIGITS = 6 };

/* Appends digits to *number, which may overflow, and returns how many there were. */
static inline size_t read_digits(const char **cursor, const char *end, uint64_t *number) {
    const char *start = *cursor;
    for (uint64_t word; end - *cursor >= 8;
         *cursor += 8) { /* Eight digits at once, in pairs and then fours. */
        memcpy(&word, *cursor, sizeof word);
        if (((word + 0x4646464646464646U) | (word - 0x3030303030303030U)) & 0x8080808080808080U)
            break;
        word = (word & 0x0F0F0F0F0F0F0F0FU) * (10 * 0x100 + 1) >> 8;
        word = (word & 0x00FF00FF00FF00FFU) * (100 * 0x10000 + 1) >> 16;
        word = (word & 0x0000FFFF0000FFFFU) * (10000 * 0x100000000U + 1) >> 32;
        *number = *number * 100000000 + word;
    }
    for (; *cursor < end && **cursor >= '0' && **cursor <= '9'; ++*cursor)
        *number = *number * 10 + (uint64_t)(**cursor - '0');
    return (size_t)(*cursor - start);
}

/* Skips a sign, and returns whether it is negative. Word processors write the minus sign U+2212. */
static inline bool read_sign(const char **cursor, const char *end) {
    if (end - *cursor >= 3 && memcmp(*cursor, "\xE2\x88\x92", 3) == 0) {
        *cursor += 3;
        return true;
    }
    if (*cursor == end) return false;
    const char first = **cursor;
    *cursor += (first == '-') | (first == '+');
    return first == '-';
}

static inline double get_power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Without a decimal mark, the locale cannot change what strtod reads. */
static double convert_with_strtod(const char *digits, size_t integer_digits, size_t decimals,
                                  long exponent) {
    char text[MAX_DIGITS + AF_NUMBER_SIZE];
    memcpy(text, digits, integer_digits);
    if (decimals) memcpy(text + integer_digits, digits + integer_digits + 1, decimals);
    char *power = text + integer_digits + decimals;
    *power++ = 'e';
    power[af_format_number(power, (double)exponent, 12)] = 0;
    return strtod(text, NULL);
}

/* mantissa * 10^exponent, correctly rounded, for a mantissa above 0. 5^|exponent| must be under
 * 2^63. */
static double scale_by_integers(uint64_t mantissa, int exponent) {
    const int magnitude = abs(exponent);
    uint64_t power = 1; /* of 5; the remaining power of 2 is exact. */
    for (uint64_t bits = (uint64_t)magnitude, square = 5; bits; bits /= 2, square *= square)
        power *= bits % 2 ? square : 1;
    if (exponent >= 0)
        return (double)((unsigned __int128)mantissa * power) * get_power_of_two(exponent);
    /* The quotient has 62 or 63 bits, so its lowest can record a remainder for the rounding. */
    const int shift = 62 + __builtin_clzll(mantissa) - __builtin_clzll(power);
    const unsigned __int128 numerator = (unsigned __int128)mantissa << shift;
    const uint64_t quotient = (uint64_t)(numerator / power);
    const bool has_remainder = quotient * power != (uint64_t)numerator;
    return (double)(int64_t)(quotient | has_remainder) * get_power_of_two(exponent - shift);
}

af_parsed_number af_parse_number(const char *text, size_t length) {
    static const double SIGNS[] = {1, -1}; /* A branch on the sign would often be mispredicted. */
    const af_parsed_number invalid = {.value = NAN};
    const char *cursor = text, *end = text + length;
    const bool negative = read_sign(&cursor, end);
    const char *digits = cursor;
    uint64_t mantissa = 0, power = 0;
    const size_t integer_digits = read_digits(&cursor, end, &mantissa);
    const unsigned mark = cursor == end    ? 0
                          : *cursor == '.' ? AF_DECIMAL_POINT
                          : *cursor == ',' ? AF_DECIMAL_COMMA
                                           : 0;
    cursor += mark != 0;
    const size_t decimals = read_digits(&cursor, end, &mantissa);
    if (integer_digits + decimals == 0 || integer_digits + decimals > MAX_DIGITS) return invalid;
    const bool has_no_exponent = cursor == end;
    long exponent = -(long)decimals;
    if (!has_no_exponent) {
        if (*cursor != 'e' && *cursor != 'E') return invalid;
        cursor++;
        const bool is_negative_power = read_sign(&cursor, end);
        const size_t count = read_digits(&cursor, end, &power);
        if (count == 0 || count > MAX_EXPONENT_DIGITS || cursor != end) return invalid;
        exponent += is_negative_power ? -(long)power : (long)power;
    }
    /* One operation on two exact numbers rounds correctly (Clinger 1990), and is far quicker. */
    double magnitude;
    size_t significant_digits = integer_digits + decimals;
    for (const char *c = digits; significant_digits > INTEGER_DIGITS && (*c < '1' || *c > '9'); c++)
        significant_digits -= *c == '0';
    if (significant_digits > INTEGER_DIGITS || labs(exponent) > MAX_INTEGER_POWER)
        magnitude = convert_with_strtod(digits, integer_digits, decimals, exponent);
    else if (mantissa == 0)
        magnitude = 0;
    else if (mantissa > UINT64_C(1) << 53 || labs(exponent) > MAX_EXACT_POWER)
        magnitude = scale_by_integers(mantissa, (int)exponent);
    else if (exponent < 0)
        magnitude = (double)(int64_t)mantissa / POWERS_OF_TEN[-exponent];
    else
        magnitude = (double)(int64_t)mantissa * POWERS_OF_TEN[exponent];
    if (isinf(magnitude)) return invalid;
    return (af_parsed_number){copysign(magnitude, SIGNS[negative]), mark,
                              has_no_exponent && decimals == 3 && integer_digits >= 1 &&
                                  integer_digits <= 3 && *digits != '0'};
}
