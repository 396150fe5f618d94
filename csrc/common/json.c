#include "common/json.h"

enum { MAX_DEPTH = 64 };

typedef struct {
    const char *at;
    JsonVisitor *visit;
    void *context;
} Reader;

static bool take(Reader *reader, const char *word)
{
    const bool found = strncmp(reader->at, word, strlen(word)) == 0;
    reader->at += found ? strlen(word) : 0;
    return found;
}

static bool take_any(Reader *reader, const char *characters)
{
    const size_t count = strspn(reader->at, characters);
    reader->at += count;
    return count > 0;
}

static void skip_blanks(Reader *reader)
{
    take_any(reader, " \t\r\n");
}

static bool read_string(Reader *reader)
{
    if (!take(reader, "\""))
        return false;
    while (!take(reader, "\"")) {
        take(reader, "\\");
        if ((unsigned char)*reader->at < ' ')
            return false;
        reader->at++;
    }
    return true;
}

static bool read_number(Reader *reader)
{
    static const char DIGITS[] = "0123456789";
    take(reader, "-");
    if (!take_any(reader, DIGITS) || (take(reader, ".") && !take_any(reader, DIGITS)))
        return false;
    if (!take(reader, "e") && !take(reader, "E"))
        return true;
    (void)(take(reader, "+") || take(reader, "-"));
    return take_any(reader, DIGITS);
}

static bool read_value(Reader *reader, int depth);

static bool read_member(Reader *reader, int depth)
{
    JsonToken name = {reader->at, 0};
    if (!read_string(reader))
        return false;
    name.length = (size_t)(reader->at - name.begin);
    skip_blanks(reader);
    if (!take(reader, ":"))
        return false;
    skip_blanks(reader);
    const char *value = reader->at;
    if (!read_value(reader, depth))
        return false;
    reader->visit(name, (JsonToken){value, (size_t)(reader->at - value)}, reader->context);
    return true;
}

static bool read_items(Reader *reader, int depth, bool (*read)(Reader *, int), const char *end)
{
    skip_blanks(reader);
    if (take(reader, end))
        return true;
    do {
        skip_blanks(reader);
        if (depth == MAX_DEPTH || !read(reader, depth + 1))
            return false;
        skip_blanks(reader);
    } while (take(reader, ","));
    return take(reader, end);
}

static bool read_value(Reader *reader, int depth)
{
    if (take(reader, "{"))
        return read_items(reader, depth, read_member, "}");
    if (take(reader, "["))
        return read_items(reader, depth, read_value, "]");
    if (*reader->at == '"')
        return read_string(reader);
    return take(reader, "true") || take(reader, "false") || take(reader, "null") ||
           read_number(reader);
}

const char *json_visit_members(const char *text, JsonVisitor *visit, void *context)
{
    Reader reader = {text, visit, context};
    skip_blanks(&reader);
    if (*reader.at != '{' || !read_value(&reader, 0))
        return reader.at;
    skip_blanks(&reader);
    return *reader.at ? reader.at : NULL;
}
