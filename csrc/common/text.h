/* A bounded string for messages. What does not fit is cut. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "common/support.h"

typedef struct {
    char chars[1024];
} Text;

static inline void text_vadd(Text *text, const char *format, va_list values)
{
    const size_t used = strlen(text->chars);
    (void)vsnprintf(text->chars + used, sizeof text->chars - used, format, values);
}

PRINTF_LIKE(2) static inline void text_add(Text *text, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    text_vadd(text, format, values);
    va_end(values);
}

/* Returned by value, so that list_text(...).chars can be an argument of a format. */
static inline Text list_text(const int64_t *values, int64_t count)
{
    Text text = {"["};
    for (int64_t i = 0; i < count; i++)
        text_add(&text, "%s%" PRId64, i > 0 ? "," : "", values[i]);
    text_add(&text, "]");
    return text;
}
