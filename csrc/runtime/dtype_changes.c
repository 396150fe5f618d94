#include "runtime/dtype_changes.h"

#include <strings.h>

#include "runtime/spelling.h"

static const char BLANKS[] = " \t\r\n";

static bool is_all(const char *word, size_t length)
{
    return length == strlen("all") && strncasecmp(word, "all", length) == 0;
}

static bool refuse_form(Text *why)
{
    text_add(why, "It takes entries such as Neg:+int16, Add.out:-bf16-f64 and all:+all.");
    return false;
}

/* Reads "Operator:" or "Operator.parameter:", and moves past it. */
static bool read_target(const char **text, DtypeChange *change, Text *why)
{
    const char *word = *text;
    const size_t length = strcspn(word, ".:,; \t\r\n");
    const char *colon = word + strcspn(word, ":,;+-");
    if (length == 0 || *colon != ':')
        return refuse_form(why);
    *text = colon + 1;
    *change = (DtypeChange){0};
    if (word[length] != '.' && word + length + strspn(word + length, BLANKS) != colon)
        return refuse_form(why);
    if (is_all(word, length)) /* the operator All is aclnnAll here */
        return word[length] != '.' || refuse_form(why);
    change->operator_name = read_operator_name(word, length, why);
    if (!change->operator_name || word[length] != '.')
        return change->operator_name;
    word += length + 1;
    change->parameter =
        read_parameter_name(change->operator_name, word, (size_t)(colon - word), why);
    return change->parameter;
}

/* Reads one or more dtypes, each after its sign, and moves past them. */
static bool read_dtypes(const char **text, DtypeChange change, DtypeChanges *changes, Text *why)
{
    const char *at = *text + strspn(*text, BLANKS);
    if (*at != '+' && *at != '-')
        return refuse_form(why);
    for (; *at == '+' || *at == '-'; at += strspn(at, BLANKS)) {
        change.widens = *at++ == '+';
        const size_t length = strcspn(at, "+-,; \t\r\n");
        change.dtypes = is_all(at, length) ? ~(DtypeSet)0 : 0;
        if (length == 0)
            return refuse_form(why);
        if (!change.dtypes && !read_dtype_name(at, length, &change.dtypes, why))
            return false;
        if (changes->count == MAX_DTYPE_CHANGES) {
            text_add(why, "It takes at most %d dtypes in all.", MAX_DTYPE_CHANGES);
            return false;
        }
        changes->items[changes->count++] = change;
        at += length;
    }
    *text = at;
    return true;
}

bool dtype_changes_read(const char *text, DtypeChanges *changes, Text *why)
{
    static const char separators[] = ",; \t\r\n";
    changes->count = 0;
    if (strcasecmp(text, "none") == 0)
        return true;
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        DtypeChange change;
        if (!read_target(&text, &change, why) || !read_dtypes(&text, change, changes, why))
            return false;
    }
    return true;
}

static bool is_named(const char *known, const char *name)
{
    if (!known)
        return true;
    const Folded folded = fold_name(name, strlen(name));
    const size_t length = strlen(folded.chars);
    return strncmp(known, folded.chars, length) == 0 && known[length] == ' ';
}

bool shim_dtype_change_is_for(const DtypeChange *change, const char *operator_name,
                              const char *parameter)
{
    return is_named(change->operator_name, operator_name) && is_named(change->parameter, parameter);
}
