/* The names of operators, parameters and dtypes, in any of the ways that users spell them. */
#pragma once

#include "common/dtype.h"
#include "common/text.h"

enum { NAME_SIZE = 80 };

/* In lower case and without punctuation, so that all spellings of a name are equal. */
typedef struct {
    char chars[NAME_SIZE];
} Folded;

Folded fold_name(const char *text, size_t length);

/* These two return the folded name in a static table, where a blank ends it. On failure each of
 * the three adds the cause to `why`. */
const char *read_operator_name(const char *word, size_t length, Text *why);
/* `known` is what read_operator_name returned. */
const char *read_parameter_name(const char *known, const char *word, size_t length, Text *why);
bool read_dtype_name(const char *word, size_t length, DtypeSet *dtypes, Text *why);
