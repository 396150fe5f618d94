"""The values and the refusals of each legacy type."""

import numpy as np
import pytest
import torch
from legacy_calls import Described, execute, host, results
from legacy_cases import CASES
from support import refused

import aclnn_py as acl
from aclnn_py import lib
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.legacy import legacy_types

TYPES = legacy_types(installed_catalog())
FIRST_CASES = {case.name: case for case in reversed(CASES)}
each_type = pytest.mark.parametrize("case", FIRST_CASES.values(), ids=FIRST_CASES)


def run(case, inputs=None, models=None, **changes):
    inputs = case.inputs if inputs is None else inputs
    return results(case.name, inputs, models or case.expected, **case.attributes | changes)


def test_every_type_has_a_case():
    apart = {name for name in TYPES if "FloatStatus" in name}
    assert TYPES.keys() - FIRST_CASES.keys() == {"ViewCopy", "StatelessDropOutGenMask", *apart}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_values_equal_pytorchs(case):
    for soc in ("A2", "310P"):
        with acl.configure(soc=soc, checks="strict"):
            for _ in range(3):  # the last finds its plan in the cache
                torch.testing.assert_close(run(case), case.expected, rtol=1e-5, atol=1e-5)


@each_type
def test_an_output_of_another_size_is_refused(case):
    for at, model in enumerate(case.expected):
        if model.dtype != torch.uint16:  # a pool's mask has a private shape
            models = list(case.expected)
            models[at] = model.new_zeros(model.numel() + 1)
            with refused("shape-mismatch", 161002, None):
                run(case, models=models)


@each_type
def test_inputs_that_are_too_few_or_too_many_are_refused(case):
    if TYPES[case.name].params[0].kind == "list":
        with pytest.raises(acl.AclError):
            run(case, [])
        return
    for inputs in ([], [None, *case.inputs[1:]], case.inputs + [None] * 8):
        with refused("runtime-argument", 100000, None):
            run(case, inputs)


@each_type
def test_attributes_that_are_not_built_are_refused_by_name(case):
    others = {"string": "other", "int": 7, "real": 7.0}
    wrong = {"stranger": 1} | {
        param.name: others.get(param.kind, param.default == "false")
        for param in TYPES[case.name].params
        if param.built
    }
    for name, value in wrong.items():
        with refused("option-unsupported", 161002, None) as caught:
            run(case, **{name: value})
        assert name in str(caught.value)


@each_type
def test_inputs_of_odd_shapes_are_refused_or_run(case):
    """Whatever the answer is, no step may leave its buffers."""
    with acl.configure(checks="strict", mute="may-fail-on-device,stream-fault"):
        for at, given in enumerate(case.inputs):
            for shape in [(), (0,), (7, 1), (1,) * 8] if isinstance(given, torch.Tensor) else []:
                inputs = list(case.inputs)
                inputs[at] = given.new_zeros(shape)
                try:
                    run(case, inputs)
                except acl.DeviceFault as fault:
                    assert fault.rule == "index-range"
                    acl.reset_device()
                except acl.AclError as error:
                    assert error.status in (100000, 161002), error
    assert not acl.findings()


@pytest.mark.parametrize(
    ("name", "rule", "inputs", "attributes"),
    [
        ("Conv2D", "option-unsupported", {}, {"pads": [1, 0, 1, 1]}),
        ("Conv2D", "attribute-range", {}, {"strides": [1, 2, 2, 1]}),
        ("Conv2D", "array-length", {}, {"dilations": [1, 1]}),
        ("Conv2DBackpropInput", "shape-negative", {0: host([2, 4, -9, 8])}, {}),
        ("MaxPoolWithArgmaxV1", "attribute-range", {}, {"ksize": [1, 1, 3, 2]}),
        ("Conv3D", "array-length", {}, {"pads": [1, 1, 1, 1]}),
        ("Conv2DTranspose", "shape-mismatch", {3: np.ones(3, "f4")}, {}),
        ("AvgPoolV2", "option-unsupported", {}, {"pads": [1, 0, 0, 0]}),
        ("Pad", "array-length", {1: host([1, 1])}, {}),
        ("MatMul", "shape-mismatch", {}, {"transpose_x1": False}),
        ("MatMul", "dtype-unsupported", {0: np.ones((4, 3), "i4")}, {}),
        ("SoftmaxV2", "option-unsupported", {}, {"axes": [0, 1]}),
        ("ReduceSum", "dim-range", {1: host([3])}, {}),
        ("ReduceSum", "dtype-unsupported", {1: host([1.0])}, {}),
        ("GatherV2", "shape-mismatch", {2: host([1, 1])}, {}),
        ("Slice", "attribute-range", {2: host([3, 1, 1])}, {}),
        ("StridedSlice", "attribute-range", {3: host([1, 0, 1])}, {}),
        ("AsStrided", "attribute-range", {3: host(32)}, {}),
        ("AsStrided", "attribute-range", {2: host([2**62, 1])}, {}),
        ("AsStrided", "attribute-range", {2: host([-1, 1])}, {}),
        ("DropOutDoMask", "attribute-range", {2: host(1.5)}, {}),
        ("DynamicGRUV2", "option-unsupported", {5: np.int32([4, 4, 4])}, {}),
        ("DynamicRNNGrad", "option-unsupported", {}, {"keep_prob": 0.5}),
        (
            "BNInfer",
            "option-unsupported",
            {0: Described(np.ones((2, 3, 4, 5), "f4"), format=1)},
            {},
        ),
    ],
)
def test_refusals(name, rule, inputs, attributes):
    case = FIRST_CASES[name]
    with refused(rule, 161002, None):
        run(case, [inputs.get(at, each) for at, each in enumerate(case.inputs)], **attributes)


def test_sequences_that_are_not_sorted_fault():
    case = FIRST_CASES["DynamicRNN"]
    with acl.configure(mute="stream-fault"), pytest.raises(acl.AclError, match="seq_length"):
        run(case, [*case.inputs[:3], np.int32([2, 4, 1]), *case.inputs[4:]])
    acl.reset_device()


def test_view_copy_writes_only_its_view():
    source, expected = torch.arange(8.0), torch.zeros(12)
    expected.as_strided((2, 3), (1, 4), 2).copy_(source.as_strided((2, 3), (3, 1), 1))
    target = acl.tensor(np.zeros(12, "f4"))
    views = [host([2, 3]), host([1, 4]), host(2), source, host([2, 3]), host([3, 1])]
    execute("ViewCopy", [target, *views, host(1)], [target], _exclude_engines="AiCore")
    acl.synchronize()
    np.testing.assert_array_equal(target.numpy(), expected)
    with refused("attribute-range", 161002, None):
        execute("ViewCopy", [target, *views, host(3)], [target])


def test_a_dropout_mask_keeps_its_share_and_follows_its_seed():
    def bits(seed, offset, seed1=0):
        numbers = [host(0.75, "f4"), host(seed, "i4"), host(seed1, "i4"), host([0, offset])]
        model = torch.empty(2048, dtype=torch.uint8)
        return np.unpackbits(
            results("StatelessDropOutGenMask", [host([128, 128]), *numbers], [model])[0]
        )

    assert bits(1, 0).mean() == pytest.approx(0.75, abs=0.015)  # over 4 standard deviations
    assert [(bits(1, 0) == bits(*key)).all() for key in ((1, 0), (2, 0), (1, 12))] == [1, 0, 0]
    with refused("option-unsupported", 161002, None):
        bits(1, 0, seed1=1)


def status_of(form):
    status = acl.tensor(np.full(8, 5, "i4" if form else "f4"))
    execute(f"NPUGetFloatStatus{form}", *([[], [status]] if form else [[status], [acl.empty(8)]]))
    acl.synchronize()
    return status.numpy().tolist()


def clear(form):
    status = acl.empty(8)
    execute("NPUAllocFloatStatus", [], [status])
    execute(f"NPUClearFloatStatus{form}", *[[] if form else [status]] * 2)
    acl.synchronize()
    assert not status.numpy().any()


@pytest.mark.parametrize("form", ["", "V2"])
def test_the_float_status_holds_an_overflow_until_it_is_cleared(form, schedule):
    x = acl.tensor(np.float16([1, 300]))
    clear(form)
    acl.ops.add(x, x)
    execute("Fill", [host([2]), host(-np.inf, "f2")], [acl.empty(2, "f2")])
    assert status_of(form) == [0] * 8
    for overflow in (acl.ops.mul, lambda *pair: execute("Mul", pair, [acl.empty(2, "f2")])):
        overflow(x, x)
        acl.ops.add(x, x)
        assert status_of(form) == status_of(form) == [1] + [0] * 7
        clear(form)
        assert status_of(form) == [0] * 8


def test_each_device_has_its_own_float_status():
    with acl.configure(devices=2):
        clear("")
        acl.check(lib.aclrtSetDevice(1))
        clear("")
        acl.ops.exp(acl.tensor(np.float16([99])))
        seen = [status_of("")[0]]
        acl.check(lib.aclrtResetDevice(1))
        acl.check(lib.aclrtSetDevice(0))
        assert [*seen, status_of("")[0]] == [1, 0]


def test_a_float_status_has_8_elements():
    with refused("shape-mismatch", 161002, None):
        execute("NPUGetFloatStatus", [acl.empty(4)], [acl.empty(8)])
    with refused("dtype-unsupported", 161002, None):
        execute("NPUGetFloatStatusV2", [], [acl.empty(8)])
