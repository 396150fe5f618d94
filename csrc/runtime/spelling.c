#include "runtime/spelling.h"

#include <ctype.h>
#include <strings.h>

#include "profile_names.h"

Folded fold_name(const char *text, size_t length)
{
    Folded folded = {""};
    for (size_t i = 0, used = 0; i < length && used < NAME_SIZE - 1; i++)
        if (isalnum((unsigned char)text[i]))
            folded.chars[used++] = (char)tolower((unsigned char)text[i]);
    return folded;
}

static Folded fold_without_prefix(const char *word, size_t length, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        const size_t skipped = strlen(*prefixes);
        if (skipped <= length && strncasecmp(word, *prefixes, skipped) == 0)
            return fold_name(word + skipped, length - skipped);
    }
    return fold_name(word, length);
}

/* OPERATOR_LINES has a line for each operator: its name, and then its parameters. */
const char *read_operator_name(const char *word, size_t length, Text *why)
{
    Folded name = fold_without_prefix(word, length, (const char *[]){"aclnn", "aclshim", NULL});
    char *suffix = strstr(name.chars, "getworkspacesize");
    if (suffix)
        *suffix = '\0';
    char wanted[NAME_SIZE + 2];
    (void)snprintf(wanted, sizeof wanted, "\n%s ", name.chars);
    const char *line = strstr(OPERATOR_LINES, wanted);
    if (!line)
        text_add(why, "There is no operator %.*s: aclnn ops lists them.", (int)length, word);
    return line ? line + 1 : NULL;
}

const char *read_parameter_name(const char *known, const char *word, size_t length, Text *why)
{
    const char *parameters = strchr(known, ' ');
    const size_t size = strcspn(parameters, "\n");
    char wanted[NAME_SIZE + 2];
    (void)snprintf(wanted, sizeof wanted, " %s ", fold_name(word, length).chars);
    const char *found = memmem(parameters, size, wanted, strlen(wanted));
    if (!found)
        text_add(why, "The operator has no parameter %.*s with a dtype. It has:%.*s", (int)length,
                 word, (int)size - 1, parameters);
    return found ? found + 1 : NULL;
}

bool read_dtype_name(const char *word, size_t length, DtypeSet *dtypes, Text *why)
{
    static const struct {
        const char *name;
        int code;
    } SPELLINGS[] = {DTYPE_SPELLING_ROWS};
    const Folded name = fold_without_prefix(
        word, length, (const char *[]){"acl_", "dt_", "torch.", "np.", "numpy.", NULL});
    for (int i = 0; i < COUNT_OF(SPELLINGS); i++) {
        if (strcmp(name.chars, SPELLINGS[i].name) == 0) {
            *dtypes |= UINT64_C(1) << SPELLINGS[i].code;
            return true;
        }
    }
    text_add(why, "It has the unknown dtype %.*s.", (int)min_i64((int64_t)length, 40), word);
    return false;
}
