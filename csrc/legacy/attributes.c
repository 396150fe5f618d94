/* The attributes of a legacy operator. Their names and values are judged when it is run. */
#include "legacy/arguments.h"

aclopAttr *api_aclopCreateAttr(void)
{
    return legacy_create(HANDLE_ATTRIBUTES, &(Attributes){NULL}, sizeof(Attributes));
}

static void drop(Attribute **link)
{
    Attribute *dropped = *link;
    *link = dropped->next;
    shim_free(dropped);
}

void api_aclopDestroyAttr(const aclopAttr *attr)
{
    Attributes *found = shim_handle_find(HANDLE_ATTRIBUTES, attr);
    while (found && found->first)
        drop(&found->first);
    if (attr)
        legacy_destroy(HANDLE_ATTRIBUTES, attr, "attr");
}

typedef struct {
    AttributeKind kind;
    int count;
    const void *values;
    size_t item_size; /* as given: an integer of one byte is a boolean */
} Value;

static void store(Attribute *attribute, Value value)
{
    if (value.kind == ATTRIBUTE_INTEGERS && value.item_size == 1)
        for (int i = 0; i < value.count; i++)
            ((int64_t *)attribute->values)[i] = ((const uint8_t *)value.values)[i] != 0;
    else if (attribute->name_offset > 0)
        memcpy(attribute->values, value.values, attribute->name_offset);
}

/* It replaces an earlier value of that name. */
static aclError set(aclopAttr *attr, const char *attrName, Value value)
{
    Attributes *found = NULL;
    TRY(legacy_find(HANDLE_ATTRIBUTES, attr, "attr", (void *)&found));
    REQUIRE(attrName, RULE_RUNTIME_ARGUMENT);
    if (value.count < 0 || (value.count > 0 && !value.values))
        return shim_fail(RULE_RUNTIME_ARGUMENT, "The values of %.100s (%p) are no list of %d.",
                         attrName, value.values, value.count);
    const size_t item_size = value.kind == ATTRIBUTE_INTEGERS ? sizeof(int64_t) : value.item_size;
    const size_t name_offset = (size_t)value.count * item_size;
    const size_t name_size = strlen(attrName) + 1;
    const size_t size = sizeof(Attribute) + name_offset + name_size;
    Attribute *attribute = shim_alloc(size);
    if (!attribute)
        return OUT_OF_MEMORY;
    *attribute = (Attribute){NULL, size, value.kind, value.count, name_offset};
    store(attribute, value);
    memcpy(attribute->values + name_offset, attrName, name_size);
    Attribute **link = &found->first;
    while (*link && strcmp(attribute_name(*link), attrName) != 0)
        link = &(*link)->next;
    if (*link)
        drop(link);
    attribute->next = *link;
    *link = attribute;
    return ACL_SUCCESS;
}

aclError api_aclopSetAttrListBool(aclopAttr *attr, const char *attrName, int numValues,
                                  const uint8_t *values)
{
    return set(attr, attrName, (Value){ATTRIBUTE_INTEGERS, numValues, values, sizeof *values});
}

aclError api_aclopSetAttrListInt(aclopAttr *attr, const char *attrName, int numValues,
                                 const int64_t *values)
{
    return set(attr, attrName, (Value){ATTRIBUTE_INTEGERS, numValues, values, sizeof *values});
}

aclError api_aclopSetAttrListFloat(aclopAttr *attr, const char *attrName, int numValues,
                                   const float *values)
{
    return set(attr, attrName, (Value){ATTRIBUTE_REALS, numValues, values, sizeof *values});
}

aclError api_aclopSetAttrBool(aclopAttr *attr, const char *attrName, uint8_t attrValue)
{
    return api_aclopSetAttrListBool(attr, attrName, 1, &attrValue);
}

aclError api_aclopSetAttrInt(aclopAttr *attr, const char *attrName, int64_t attrValue)
{
    return api_aclopSetAttrListInt(attr, attrName, 1, &attrValue);
}

aclError api_aclopSetAttrDataType(aclopAttr *attr, const char *attrName, aclDataType attrValue)
{
    return api_aclopSetAttrInt(attr, attrName, attrValue);
}

aclError api_aclopSetAttrFloat(aclopAttr *attr, const char *attrName, float attrValue)
{
    return api_aclopSetAttrListFloat(attr, attrName, 1, &attrValue);
}

aclError api_aclopSetAttrString(aclopAttr *attr, const char *attrName, const char *attrValue)
{
    REQUIRE(attrValue, RULE_RUNTIME_ARGUMENT);
    return set(attr, attrName, (Value){ATTRIBUTE_STRING, 1, attrValue, strlen(attrValue) + 1});
}

/* No type that is built takes these two kinds, so only their names are kept, for the refusal. */
aclError api_aclopSetAttrListString(aclopAttr *attr, const char *attrName, int numValues,
                                    const char **values)
{
    return set(attr, attrName, (Value){ATTRIBUTE_OTHER, numValues, (const void *)values, 0});
}

aclError api_aclopSetAttrListListInt(aclopAttr *attr, const char *attrName, int numLists,
                                     const int *numValues, const int64_t *const *values)
{
    (void)numValues;
    return set(attr, attrName, (Value){ATTRIBUTE_OTHER, numLists, (const void *)values, 0});
}
