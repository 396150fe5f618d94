/* Tells build scripts which chip is simulated. They count lines and fields, so keep the shape. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "acl/acl.h"
#include "aclnn_shim/shim.h"

static const char IDENTITY[] = "aclnn-py simulates these devices on the CPU. No NPU is in use.";
static const char USAGE[] = "Usage: npu-smi info [-l | -m | -t board|common] [-i ID] [-c 0]";

typedef struct {
    const char *chip; /* without "Ascend" */
    aclCANNPackageVersion driver;
    uint32_t first, end; /* the devices to show */
    size_t mebibytes;
    int64_t cores;
} Machine;

typedef void Report(const Machine *machine);

__attribute__((format(printf, 1, 2))) static _Noreturn void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("npu-smi of aclnn-py: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static void require(aclError status)
{
    if (status != ACL_SUCCESS)
        fail("%s", aclGetRecentErrMsg());
}

static Machine read_machine(void)
{
    /* These are meant for the program that started us. */
    require(aclshimSetSetting("trace", NULL));
    require(aclshimSetSetting("faults", NULL));

    Machine machine = {.chip = aclrtGetSocName() + strlen("Ascend")};
    require(aclrtGetDeviceCount(&machine.end));
    require(aclsysGetCANNVersion(ACL_PKG_NAME_DRIVER, &machine.driver));
    require(aclrtSetDevice(0));
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    require(aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total_bytes));
    machine.mebibytes = total_bytes >> 20;
    require(aclGetDeviceCapability(0, ACL_DEVICE_INFO_AI_CORE_NUM, &machine.cores));
    require(aclrtResetDevice(0));
    return machine;
}

static void print_table(const Machine *machine)
{
    static const char thin[] = "+---------------------+--------------+--------------------------+";
    static const char thick[] = "+=====================+==============+==========================+";
    printf("%s\n| npu-smi (aclnn-py)    Version: %-30s |\n%s\n", thin, machine->driver.version,
           thin);
    printf("| NPU   Name          | Health       | Power(W)   Temp(C)       |\n"
           "| Chip                | Bus-Id       | AICore(%%)  HBM-Usage(MB) |\n%s\n",
           thick);
    for (uint32_t id = machine->first; id < machine->end; id++) {
        printf("| %-5u %-13s | OK           | NA         NA            |\n", id, machine->chip);
        printf("| 0                   | NA           | 0          0 / %-9zu |\n%s\n",
               machine->mebibytes, thick);
    }
}

static void print_list(const Machine *machine)
{
    printf("\tTotal Count       : %u\n", machine->end - machine->first);
    for (uint32_t id = machine->first; id < machine->end; id++)
        printf("\n\tNPU ID            : %u\n\tChip Count        : 1\n", id);
}

static void print_mapping(const Machine *machine)
{
    puts("\tNPU ID    Chip ID    Chip Logic ID    Chip Name");
    for (uint32_t id = machine->first; id < machine->end; id++)
        printf("\t%-9u 0          %-16u Ascend %s\n", id, id, machine->chip);
}

static void print_board(const Machine *machine)
{
    for (uint32_t id = machine->first; id < machine->end; id++)
        printf("\tNPU ID            : %u\n\tChip ID           : 0\n\tChip Type         : Ascend\n"
               "\tChip Name         : %s\n\tSoftware Version  : %s\n",
               id, machine->chip, machine->driver.version);
}

static void print_common(const Machine *machine)
{
    for (uint32_t id = machine->first; id < machine->end; id++)
        printf("\tNPU ID            : %u\n\tChip Count        : 1\n\tAicore Count      : %jd\n", id,
               (intmax_t)machine->cores);
}

static Report *report_of_type(const char *type)
{
    if (strcasecmp(type, "board") == 0)
        return print_board;
    if (strcasecmp(type, "common") == 0)
        return print_common;
    fail("There is no report of type %s here.\n%s", type, USAGE);
}

static uint32_t parse_id(const char *what, const char *text, uint32_t count)
{
    char *rest = NULL;
    const unsigned long id = strtoul(text, &rest, 10);
    if (rest == text || *rest || id >= count)
        fail("There is no %s %s: expected 0..%u.", what, text, count - 1);
    return (uint32_t)id;
}

int main(int count, char **words)
{
    if (count > 1 && (strcmp(words[1], "-h") == 0 || strcmp(words[1], "--help") == 0)) {
        printf("%s\n%s\n", USAGE, IDENTITY);
        return EXIT_SUCCESS;
    }
    if (count < 2 || strcmp(words[1], "info") != 0)
        fail("The only command is info.\n%s", USAGE);

    Machine machine = read_machine();
    const uint32_t devices = machine.end;
    Report *report = print_table;
    optind = 2;
    for (int option = 0; (option = getopt(count, words, "lmt:i:c:")) != -1;) {
        if (option == 'l' || option == 'm') {
            report = option == 'l' ? print_list : print_mapping;
        } else if (option == 't') {
            report = report_of_type(optarg);
        } else if (option == 'i') {
            machine.first = parse_id("device", optarg, devices);
            machine.end = machine.first + 1;
        } else if (option == 'c') {
            parse_id("chip", optarg, 1);
        } else {
            fail("%s", USAGE);
        }
    }
    if (optind < count)
        fail("%s is not expected.\n%s", words[optind], USAGE);
    report(&machine);
    puts(IDENTITY);
    return EXIT_SUCCESS;
}
