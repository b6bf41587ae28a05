/* The Gregorian calendar. */
#pragma once

#include "column/type.h"

enum { NY_TEXT_DAY_SECONDS = 86400 };
#define NY_TEXT_NO_DAY INT32_MIN
#define NY_MICROS_PER_SECOND INT64_C(1000000)
#define NY_MICROS_PER_DAY (NY_TEXT_DAY_SECONDS * NY_MICROS_PER_SECOND)

static inline int64_t ny_divide_down(int64_t number, int64_t divisor) {
    return number / divisor - (number % divisor < 0);
}

/* Since 1970. NY_TEXT_NO_DAY when there is no such day in the years 1 to 9999. */
static inline int32_t ny_text_days(int32_t year, int32_t month, int32_t day) {
    static const int32_t before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1) return NY_TEXT_NO_DAY;
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (day > before[month] - before[month - 1] + (is_leap && month == 2)) return NY_TEXT_NO_DAY;
    int32_t past = year - 1;
    return NY_DATE_MIN + past * 365 + past / 4 - past / 100 + past / 400 + before[month - 1] + (is_leap && month > 2) +
           day - 1;
}
