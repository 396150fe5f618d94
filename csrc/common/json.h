/* Checks JSON text. The libraries depend on nothing but libc, which has no parser. */
#pragma once

#include "common/support.h"

/* Part of the text, as it stands there: a string has its quotes. */
typedef struct {
    const char *begin;
    size_t length;
} JsonToken;

typedef void JsonVisitor(JsonToken name, JsonToken value, void *context);

/* Visits the members of all objects, at any depth. Returns null if the text, which a NUL ends, is
 * one valid object. Otherwise it returns where the text stops being that. */
const char *json_visit_members(const char *text, JsonVisitor *visit, void *context);
