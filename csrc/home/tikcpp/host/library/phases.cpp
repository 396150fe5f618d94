/* Phase 1 runs an operator's tiling function, and phase 2 its kernel. */
#include "aclnn/opdev/op_errno.h"
#include "ascendc/machine.h"
#include "library/built.h"
#include "register/op_def_registry.h"

namespace aclshim::host
{
namespace
{

using std::string;
using std::to_string;

struct Refusal {
    aclnnStatus status;
    string reason; /* empty if the registry has given one */
};

void require(aclnnStatus status)
{
    if (status != ACLNN_SUCCESS)
        throw Refusal{status, ""};
}

/* One of the kernel's tensors. An output with the name of an input is that input. */
struct Slot {
    const ops::OpParamDef *def;
    int argument;
    bool is_output;
    const aclshimOperand *operand;
};

class Call
{
  public:
    Call(const Built &built, const aclshimArgument *arguments)
        : built(built), def(definitions().find(built.op.name)->second(built.op.name))
    {
        int at = 0;
        for (const ops::OpParamDef &input : def.inputs)
            slots.push_back({&input, at++, false});
        for (const ops::OpAttrDef &attribute : def.attributes)
            context.attributes.values.push_back(value_of(attribute, arguments[at++]));
        for (const ops::OpParamDef &output : def.outputs) {
            const auto same = std::find_if(slots.begin(), slots.end(), [&](const Slot &slot) {
                return slot.def->name == output.name;
            });
            slots.push_back({&output, same == slots.end() ? at++ : same->argument, true});
        }
        for (Slot &slot : slots)
            slot.operand = arguments[slot.argument].operand;
        context.name = built.op.name;
        platform = find_chip();
        context.platform = &platform;
        combination = find_combination();
        for (const Slot &slot : slots)
            (slot.is_output ? context.outputs : context.inputs).push_back(tensor_of(slot));
    }

    const Built &built;
    const ops::OpDef::Parts &def;
    std::vector<Slot> slots;
    size_t combination;
    gert::TilingContext context;

  private:
    const void *value_of(const ops::OpAttrDef &attribute, const aclshimArgument &given)
    {
        if (attribute.kind == "string")
            return given.values ? given.values : attribute.text.c_str();
        gert::RuntimeAttrs::Value &value = values.emplace_back();
        if (attribute.kind == "real")
            value.real = static_cast<float>(given.real);
        else if (attribute.kind == "integer" || attribute.kind == "boolean")
            value.integer = given.integer;
        else if (given.values)
            value.list = {given.values, static_cast<size_t>(given.length)};
        else if (attribute.kind == "int_array")
            value.list = {attribute.integers.data(), attribute.integers.size()};
        else
            value.list = {attribute.reals.data(), attribute.reals.size()};
        return &value;
    }

    fe::PlatFormInfos find_chip() const
    {
        const char *name = aclrtGetSocName();
        const string own = name ? name : "this chip";
        for (const fe::PlatFormInfos *chip = built.chips; chip->chip; chip++)
            if (own == chip->chip)
                return *chip;
        throw Refusal{ACLNN_ERR_INNER_FIND_KERNEL_ERROR,
                      "It has no kernel for " + own +
                          ". Name that chip in AddConfig, and in the --soc of aclnn build."};
    }

    static ge::Format format_in(const Slot &slot, size_t at)
    {
        return at < slot.def->formats.size() ? slot.def->formats[at] : ge::FORMAT_ND;
    }

    /* Of those with the right dtypes, the first with the most right formats. */
    size_t find_combination() const
    {
        int best = -1, best_score = -1;
        for (size_t at = 0; at < slots[0].def->dtypes.size(); at++) {
            int score = 0;
            for (const Slot &slot : slots)
                if (slot.operand && int{slot.def->dtypes[at]} != slot.operand->dtype)
                    score = INT32_MIN;
                else if (slot.operand)
                    score += int{format_in(slot, at)} == slot.operand->format;
            if (score > best_score)
                best = static_cast<int>(at), best_score = score;
        }
        if (best < 0)
            throw Refusal{ACLNN_ERR_PARAM_INVALID,
                          "These dtypes do not go together. They must all be at the same place in "
                          "the DataType lists of the definition."};
        return best;
    }

    gert::Tensor tensor_of(const Slot &slot) const
    {
        gert::Tensor tensor;
        tensor.dtype = slot.def->dtypes[combination];
        tensor.format = format_in(slot, combination);
        tensor.is_given = slot.operand != nullptr;
        for (int axis = 0; slot.operand && axis < slot.operand->rank; axis++)
            tensor.shape.AppendDim(slot.operand->shape[axis]);
        return tensor;
    }

    std::deque<gert::RuntimeAttrs::Value> values;
    fe::PlatFormInfos platform;
};

/* The step's parameters. The tiling data follows them. */
struct Launch {
    const Built *built;
    Entry *entry;
    uint32_t blocks;
    uint64_t key;
    size_t workspace_size;
    size_t tiling_size;
    int slot_count;
    struct {
        const char *name;
        int use;
    } slots[ACLSHIM_MAX_OPERANDS];
};

aclshimOutcome run_kernel(aclshimJob *job)
{
    const Launch &launch = *static_cast<const Launch *>(job->params);
    void *addresses[ACLSHIM_MAX_OPERANDS + 2];
    aclshimRegion regions[ACLSHIM_MAX_OPERANDS + 2];
    int count = 0;
    const auto add = [&](const char *name, void *data, size_t size, bool is_scratch) {
        regions[count] = {name, data, static_cast<int64_t>(size), is_scratch};
        addresses[count++] = data;
    };
    for (int i = 0; i < launch.slot_count; i++) {
        const aclshimOperand &tensor = job->operands[launch.slots[i].use];
        const size_t size = tensor.count * aclDataTypeSize(tensor.dtype);
        add(launch.slots[i].name, size ? tensor.data : nullptr, size, false);
    }
    /* Some kernels ask for no workspace, and yet return at once if it is null. */
    alignas(32) uint8_t no_workspace[64];
    void *workspace = launch.workspace_size ? job->operands[0].data : no_workspace;
    add("workspace", workspace, launch.workspace_size, true);
    /* GET_TILING_DATA copies a whole struct, however much of it the tiling function sent. */
    alignas(32) uint8_t tiling[gert::TilingData::CAPACITY] = {};
    memcpy(tiling, &launch + 1, launch.tiling_size);
    add("tiling", tiling, sizeof tiling, false);

    aclshimKernelCall call = {ACLSHIM_MACHINE_VERSION, launch.built->kernel_name, launch.entry,
                              addresses};
    call.blocks = launch.blocks;
    call.tilingKey = launch.key;
    call.workspace = workspace;
    call.reservedBytes = platform_ascendc::PlatformAscendC::GetLibApiWorkSpaceSize();
    return aclshimRunKernelInStep(job, &call, regions, count);
}

bool is_dense(const aclshimOperand &tensor)
{
    int64_t stride = 1;
    for (int axis = tensor.rank - 1; axis >= 0; stride *= tensor.shape[axis--])
        if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride)
            return false;
    return true;
}

/* Kernels may add to an output or leave parts of it, so a dense copy starts with its old values. */
aclshimUse use_of(const aclshimParam &param, const aclshimOperand *operand)
{
    const bool is_copied = param.access == ACLSHIM_WRITE && operand && !is_dense(*operand);
    return {operand, is_copied ? ACLSHIM_UPDATE : param.access};
}

size_t workspace_size(const gert::TilingContext &context)
{
    size_t total = 0;
    for (const size_t size : context.workspaces)
        if (__builtin_add_overflow(total, size, &total) || total > INT64_MAX)
            throw Refusal{ACLNN_ERR_INNER, "The tiling function asks for a workspace of " +
                                               to_string(size) + " bytes."};
    return total;
}

void add_step(Call &call, aclshimPlan *plan)
{
    gert::TilingContext &context = call.context;
    Launch launch = {&call.built,
                     call.built.entries[call.combination],
                     context.blocks,
                     context.key,
                     workspace_size(context),
                     context.data.GetDataSize()};
    std::vector<aclshimUse> uses = {{nullptr, ACLSHIM_WRITE}};
    std::map<int, int> use_of_argument;
    bool has_results = false;
    for (const Slot &slot : call.slots) {
        const aclshimParam &param = call.built.op.params[slot.argument];
        const auto [use, is_new] = use_of_argument.emplace(slot.argument, uses.size());
        if (is_new)
            uses.push_back(use_of(param, slot.operand));
        launch.slots[launch.slot_count++] = {param.name, use->second};
        has_results |= slot.is_output && slot.operand && slot.operand->count > 0;
    }
    if (launch.blocks == 0 && !has_results)
        return;
    if (launch.blocks < 1 || launch.blocks > ACLSHIM_MAX_BLOCKS)
        throw Refusal{ACLNN_ERR_INNER, "The tiling function asks for " + to_string(launch.blocks) +
                                           " blocks, expected 1 to " +
                                           to_string(ACLSHIM_MAX_BLOCKS) + "."};
    if (launch.tiling_size > gert::TilingData::CAPACITY)
        throw Refusal{ACLNN_ERR_INNER, "The tiling function passes " +
                                           to_string(launch.tiling_size) +
                                           " bytes, and the limit is 65536."};
    /* The registry would leave out a step that has only empty tensors. */
    const int64_t bytes = std::max<int64_t>(launch.workspace_size, !has_results);
    require(aclshimPlanScratch(plan, 1, &bytes, ACL_UINT8, &uses[0].operand));
    std::vector<uint8_t> params(sizeof launch + launch.tiling_size);
    memcpy(params.data(), &launch, sizeof launch);
    memcpy(params.data() + sizeof launch, context.data.GetData(), launch.tiling_size);
    const aclshimStep step = {run_kernel, uses.data(), static_cast<int32_t>(uses.size()),
                              params.data(), params.size()};
    require(aclshimPlanStep(plan, &step));
}

thread_local int64_t *asked_shapes;

/* An output that the function leaves alone has a rank of 0, and says nothing. */
void answer_shapes(Call &call, int64_t *shapes)
{
    gert::InferShapeContext inference;
    static_cast<gert::ExtendedKernelContext &>(inference) = call.context;
    for (gert::Tensor &output : inference.outputs)
        output.shape = {};
    const bool is_inferred =
        call.def.infer_shape && call.def.infer_shape(&inference) == ge::GRAPH_SUCCESS;
    for (size_t i = 0; i < inference.outputs.size(); i++) {
        gert::Shape &shape = inference.outputs[i].shape;
        int64_t *answer = shapes + 1 + i * (1 + ACLSHIM_MAX_RANK);
        bool is_known = is_inferred && !shape.IsScalar() && shape.GetDimNum() <= ACLSHIM_MAX_RANK;
        for (size_t axis = 0; is_known && axis < shape.GetDimNum(); axis++)
            is_known = (answer[1 + axis] = shape[axis]) >= 0;
        answer[0] = is_known ? static_cast<int64_t>(shape.GetDimNum()) : -1;
        if (is_known)
            call.context.outputs[i].shape = shape;
    }
    call.def.core.tiling(&call.context);
    shapes[0] = 1;
}

void plan_or_throw(const Built &built, aclshimPlan *plan, const aclshimArgument *arguments)
{
    Call call(built, arguments);
    if (asked_shapes) {
        answer_shapes(call, asked_shapes);
        throw Refusal{ACLNN_ERR_PARAM_INVALID, "Only its shapes were asked for."};
    }
    for (const Slot &slot : call.slots)
        if (const aclshimOperand *out = slot.is_output ? slot.operand : nullptr)
            require(aclshimPlanOutput(plan, out, out->rank, out->shape, out->dtype));
    if (call.def.core.tiling(&call.context) != ge::GRAPH_SUCCESS)
        throw Refusal{ACLNN_ERR_INNER_TILING_ERROR, "The tiling function refuses these arguments."};
    add_step(call, plan);
}

} // namespace

aclnnStatus plan_call(const Built &built, aclshimPlan *plan, const aclshimArgument *arguments)
{
    Refusal refusal = {ACLNN_ERR_INNER_TILING_ERROR, "The tiling function throws an exception."};
    try {
        plan_or_throw(built, plan, arguments);
        return ACLNN_SUCCESS;
    } catch (const Refusal &own) {
        refusal = own;
    } catch (const std::exception &error) {
        refusal.reason += string(" ") + error.what();
    } catch (...) { /* nothing may unwind through the C library */
    }
    if (!refusal.reason.empty())
        aclshimPlanRefuse(plan, refusal.reason.c_str());
    return refusal.status;
}

aclnnStatus infer_shapes(const Built &built, const aclshimValue *values, int64_t *shapes)
{
    uint64_t size;
    aclOpExecutor *executor;
    asked_shapes = shapes, refuses_missing_axes = true;
    const aclnnStatus status = aclshimPlanOperator(&built.op, values, &size, &executor);
    asked_shapes = nullptr, refuses_missing_axes = false;
    return shapes[0] ? ACLNN_SUCCESS : status;
}

} // namespace aclshim::host
