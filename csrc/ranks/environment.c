#include "ranks/environment.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <stdlib.h>

#include "runtime/call.h"

enum { DEFAULT_SECONDS = 1836 }; /* what torch_npu expects of a device */

static Text trimmed_variable(const char *name)
{
    const char *value = getenv(name);
    Text text = {""};
    if (value)
        text_add(&text, "%s", value + strspn(value, " \t\r\n"));
    for (size_t end = strlen(text.chars); end > 0 && isspace((unsigned char)text.chars[end - 1]);)
        text.chars[--end] = '\0';
    return text;
}

static in_addr_t address_of(const struct ifaddrs *interfaces, const char *name, size_t length,
                            bool is_whole)
{
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            strncmp(each->ifa_name, name, length) == 0 && !(is_whole && each->ifa_name[length]))
            return ((const struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr;
    return 0;
}

/* Names, separated by commas. Each may be only the start of one, unless "=" comes first. */
static int find_interface(const char *names, struct in_addr *address)
{
    static const char SEPARATORS[] = "=, ";
    if (*names == '^')
        return shim_fail(RULE_HCCL_UNAVAILABLE,
                         "HCCL_SOCKET_IFNAME is \"%.80s\", which only leaves interfaces out. Name "
                         "the one to listen on, or unset it for ranks on one machine.",
                         names);
    struct ifaddrs *interfaces = NULL;
    (void)getifaddrs(&interfaces);
    for (const char *name = names; *(name += strspn(name, SEPARATORS)) && !address->s_addr;) {
        const size_t length = strcspn(name, SEPARATORS);
        address->s_addr = address_of(interfaces, name, length, true);
        if (!address->s_addr && *names != '=')
            address->s_addr = address_of(interfaces, name, length, false);
        name += length;
    }
    freeifaddrs(interfaces);
    if (!address->s_addr)
        return shim_fail(RULE_HCCL_UNAVAILABLE,
                         "HCCL_SOCKET_IFNAME is \"%.80s\", and no such interface has an IPv4 "
                         "address. Unset it for ranks on one machine.",
                         names);
    return ACL_SUCCESS;
}

int named_interface(struct in_addr *address)
{
    const Text number = trimmed_variable("HCCL_IF_IP");
    const Text names = trimmed_variable("HCCL_SOCKET_IFNAME");
    address->s_addr = 0;
    if (!*number.chars)
        return *names.chars ? find_interface(names.chars, address) : ACL_SUCCESS;
    if (inet_pton(AF_INET, number.chars, address) != 1 || address->s_addr == 0)
        return shim_fail(RULE_HCCL_UNAVAILABLE,
                         "HCCL_IF_IP is \"%.80s\", expected the IPv4 address of one interface.",
                         number.chars);
    return ACL_SUCCESS;
}

static int read_limit(const char *variable, TimeLimit *limit)
{
    const Text text = trimmed_variable(variable);
    if (!*text.chars)
        return ACL_SUCCESS;
    char *end = NULL;
    *limit = (TimeLimit){variable, strtoll(text.chars, &end, 10)};
    if (*end || limit->seconds < 0 || limit->seconds > INT32_MAX)
        return shim_fail(RULE_HCCL_ARGUMENT,
                         "%s is \"%.80s\", expected whole seconds, or 0 for no limit.", variable,
                         text.chars);
    return ACL_SUCCESS;
}

int time_limits(TimeLimit *call, TimeLimit *join)
{
    *call = (TimeLimit){"HCCL_EXEC_TIMEOUT", DEFAULT_SECONDS};
    TRY(read_limit(call->variable, call));
    *join = *call;
    return read_limit("HCCL_CONNECT_TIMEOUT", join);
}

bool is_join_limit_set(void)
{
    return *trimmed_variable("HCCL_CONNECT_TIMEOUT").chars;
}
