#include "runtime/line.h"

#include <locale.h>
#include <math.h>
#include <unistd.h>

#include "runtime/call.h"
#include "runtime/launcher.h"

enum { FORMAT_VERSION = 1 };

static char *chars;
static size_t length;
static size_t capacity;
static bool is_incomplete;

static bool make_room(size_t extra)
{
    if (!is_incomplete && extra >= capacity - length) {
        const size_t wanted = 2 * (length + extra) + 4096;
        char *grown = heap_try_realloc_permanent(chars, wanted);
        is_incomplete = !grown;
        chars = grown ? grown : chars;
        capacity = grown ? wanted : capacity;
    }
    return !is_incomplete;
}

void shim_line_add(const char *format, ...)
{
    for (size_t needed = 0; make_room(needed);) {
        va_list values;
        va_start(values, format);
        needed = (size_t)vsnprintf(chars + length, capacity - length, format, values);
        va_end(values);
        if (needed < capacity - length) {
            length += needed;
            return;
        }
    }
}

/* Bytes above ASCII become the code points of the same number, since they may be no UTF-8. */
void shim_line_string(const char *text, size_t size)
{
    if (!make_room(6 * size + 2))
        return;
    chars[length++] = '"';
    for (size_t i = 0; i < size; i++) {
        const unsigned char byte = (unsigned char)text[i];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
            shim_line_add("\\u%04x", byte);
        else
            chars[length++] = (char)byte;
    }
    chars[length++] = '"';
}

void shim_line_field(const char *name, const char *text)
{
    shim_line_add(",\"%s\":", name);
    shim_line_string(text, strlen(text));
}

void shim_line_real(double value)
{
    if (!isfinite(value)) {
        shim_line_add("\"%s\"", isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
        return;
    }
    static locale_t plain; /* the host's may write a decimal comma */
    plain = plain ? plain : newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const locale_t host = uselocale(plain);
    shim_line_add(value == 0 ? "%.1f" : "%.17g", value); /* "-0" would be read as an integer */
    uselocale(host);
}

void line_begin(void)
{
    length = 0;
    is_incomplete = false;
    shim_line_add("{\"v\":%d,\"pid\":%d,\"tid\":%d", FORMAT_VERSION, getpid(), kernel_thread_id());
    const int rank = launcher_rank();
    if (rank >= 0)
        shim_line_add(",\"rank\":%d", rank);
}

void line_end(void)
{
    shim_line_add("}\n");
}

void line_write(Log log)
{
    log_append(log, is_incomplete ? NULL : chars, length);
}
