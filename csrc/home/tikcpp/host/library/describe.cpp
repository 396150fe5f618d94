/* Linked with the operators' host code, this writes their definitions as JSON for `aclnn build`. */
#include <cstdio>

#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace
{

using std::string;
using std::to_string;

string quoted(const string &text)
{
    string result = "\"";
    for (const char letter : text)
        result += letter == '"' || letter == '\\' ? string{'\\', letter} : string{letter};
    return result + "\"";
}

template <typename Items, typename Show> string list(const Items &items, Show show)
{
    string result;
    for (const auto &item : items)
        result += (result.empty() ? "" : ",") + show(item);
    return "[" + result + "]";
}

string object(std::initializer_list<std::pair<const char *, string>> members)
{
    string result;
    for (const auto &[key, value] : members)
        result += (result.empty() ? "" : ",") + quoted(key) + ":" + value;
    return "{" + result + "}";
}

string integer(int64_t value)
{
    return to_string(value);
}

/* As text, since JSON has no infinity. */
string real(float value)
{
    char text[32];
    snprintf(text, sizeof text, "%.9g", value);
    return quoted(text);
}

string option(ops::Option value)
{
    return quoted(value == ops::REQUIRED   ? "required"
                  : value == ops::OPTIONAL ? "optional"
                                           : "dynamic");
}

string tensor(const ops::OpParamDef &def)
{
    return object({{"name", quoted(def.name)},
                   {"option", option(def.option)},
                   {"dtypes", list(def.dtypes, integer)},
                   {"formats", list(def.formats, integer)}});
}

string attribute(const ops::OpAttrDef &def)
{
    return object(
        {{"name", quoted(def.name)},
         {"option", option(def.option)},
         {"kind", quoted(def.kind)},
         {"numbers", def.reals.empty() ? list(def.integers, integer) : list(def.reals, real)},
         {"text", quoted(def.text)}});
}

string tiling_struct(const optiling::TilingDef &def)
{
    const auto field = [&](const optiling::TilingDef::Field &each) {
        return object(
            {{"name", quoted(each.name)},
             {"type", each.is_struct ? tiling_struct(def.nested(each)) : quoted(each.type)},
             {"length", integer(each.length)}});
    };
    return object({{"name", quoted(def.type_name)}, {"fields", list(def.declared_fields, field)}});
}

string definition(const string &name, const ops::OpDef::Parts &parts)
{
    string structs;
    for (const auto &[owner, def] : aclshim::host::tiling_structs())
        if (owner == name || owner.rfind(name + "_", 0) == 0)
            structs += (structs.empty() ? "" : ",") + quoted(owner) + ":" + tiling_struct(*def);
    return object({{"name", quoted(name)},
                   {"inputs", list(parts.inputs, tensor)},
                   {"outputs", list(parts.outputs, tensor)},
                   {"attributes", list(parts.attributes, attribute)},
                   {"chips", list(parts.core.chips, quoted)},
                   {"has_tiling", parts.core.tiling ? "true" : "false"},
                   {"structs", "{" + structs + "}"}});
}

} // namespace

/* To a file, since the operators' own code may print. */
int main(int, char **arguments)
{
    const string text = list(aclshim::host::definitions(), [](const auto &entry) {
        return definition(entry.first, entry.second(entry.first.c_str()));
    });
    FILE *file = fopen(arguments[1], "w");
    return !file || fputs(text.c_str(), file) < 0 || fclose(file) != 0;
}
