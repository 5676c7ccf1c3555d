"""The front end's branches and loops: the variables where paths meet, and the undoing of trials."""

import numpy as np
import pytest

from gpu_core.compiler.frontend.builder import Module, Place
from gpu_core.compiler.frontend.evaluator import Frame
from gpu_core.compiler.frontend.joins import is_same
from gpu_core.compiler.frontend.objects.layers.unions import UnionTranslator
from gpu_core.compiler.frontend.translator import Translator, translate
from gpu_core.compiler.frontend.values import Opaque, Scalar, Undroppable, Unsupported
from gpu_core.compiler.ir import FLOAT32, INT, Buffer, Op, Space, Variable
from gpu_core.errors import InputError
from tests.support.compiled_functions import compiled

pytestmark = pytest.mark.quick

COUNT = Variable("count", INT)


def new_module():
    return Module(Buffer("fault", INT, Space.OUTER))


def swaps(count):
    first, second = 1, 2
    for _ in range(count):
        first, second = second, first
    return 10 * first + second


def widens_in_turn(count):
    first = second = third = 0
    for _ in range(count):
        third = second
        second = first
        first += 0.5
    return third


def breaks_and_continues(count):
    total = 0
    for number in range(count):
        if number == 1:
            continue
        if number == 4:
            break
        total += number
    else:
        total = -total
    return total


def returns_from_a_loop(count):
    total = 0
    while count > 0:
        total += 0.25
        if count == 3:
            return total
        count -= 1
    return -1


def writes_through_a_chosen_view(count):
    table = np.zeros((2, 2))
    row = table[0] if count > 2 else table[1]
    row[1] = 5
    return table[0, 1]


def stops_at_the_first(count):
    return any(6 // (count - number) == 3 for number in (-2, 1, 3) if number != count)


@pytest.mark.parametrize(
    "function",
    [
        swaps,
        widens_in_turn,
        breaks_and_continues,
        returns_from_a_loop,
        writes_through_a_chosen_view,
        stops_at_the_first,
    ],
)
def test_paths_meet_as_they_do_in_python(function):
    counts = range(7)
    assert compiled(function, [INT])(counts).tolist() == [function(count) for count in counts]


def is_sometimes_unset(count):
    if count > 0:
        value = 1
    return value


def changes_kind(count):
    value = (1, 2) if count > 0 else 3
    return value


def writes_to_either_array(count):
    chosen = np.zeros(2) if count > 0 else np.ones(2)
    chosen[0] = 2


def reads_a_copy_that_the_last_round_made_stale(count):
    original = np.zeros(2)
    chosen = original if count > 0 else np.ones(2)
    total = 0.0
    for _ in range(count):
        total += chosen[0]
        original[0] = 7
    return total


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (is_sometimes_unset, "value has no value on some of the paths"),
        (changes_kind, "is a tuple or an integer, by the path taken"),
        (writes_to_either_array, "Write to it where it is chosen"),
        (reads_a_copy_that_the_last_round_made_stale, "one of them has been written since"),
    ],
)
def test_what_no_holder_can_stand_for_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        translate(new_module(), function, COUNT)


def test_values_that_are_equal_are_not_always_the_same():
    assert is_same((1, "a"), (1, "a"))
    assert not is_same(1, 1.0)
    assert not is_same(0.0, -0.0)


def test_a_loop_leaves_only_its_last_trial():
    function = translate(new_module(), widens_in_turn, COUNT)
    additions = [step for step in function.instructions() if step.operation == Op.ADD and step.result.type == FLOAT32]
    assert len(additions) == 1
    targets = {target for block in function.blocks for target in block.targets}
    assert targets == {block.label for block in function.blocks[1:]}


def keeps_a_size(count):
    size = 3
    while count > 0:
        count -= len(np.zeros(size))  # which needs a constant
    return count


def test_what_a_loop_does_not_change_stays_constant():
    assert translate(new_module(), keeps_a_size, COUNT).result.type == INT


def within_a_function(kind):
    """Return a translator that has begun one of the user's functions."""
    translator = kind(new_module())
    translator.frames.append(Frame(swaps, {"kept": 1}))
    translator.builder.places.append(Place(__file__, 1, is_users=True))
    return translator


def standing_of(translator):
    builder = translator.builder
    blocks = [(block.label, list(block.instructions), block.condition, block.targets) for block in builder.blocks]
    frames = [(dict(frame.variables), list(frame.returns)) for frame in translator.frames]
    return blocks, builder.block, list(builder.places), frames, translator.is_live, translator.loop


def is_refused_within_a_loop(count):
    while count > 0:
        if count > 5:
            return 1
        print(count)
    return 0


def test_rolling_back_undoes_a_trial_that_was_refused_midway():
    translator = within_a_function(Translator)
    before = standing_of(translator)
    checkpoint = translator.checkpoint()
    with pytest.raises(Unsupported, match="nothing can be printed"):
        translator.call(is_refused_within_a_loop, Scalar(COUNT))
    assert standing_of(translator) != before
    translator.roll_back(checkpoint)
    assert standing_of(translator) == before


def test_work_that_cannot_be_compiled_is_undone_and_opaque():
    translator = within_a_function(UnionTranslator)
    before = standing_of(translator)

    def work():
        translator.builder.check(translator.condition(Scalar(COUNT)), "a branch that must go")
        raise Unsupported("the cause")

    assert translator.unless_needed(work).reason == "the cause"
    assert standing_of(translator) == before


def test_work_that_may_change_something_is_never_dropped():
    translator = within_a_function(UnionTranslator)

    def work():
        raise Undroppable("the cause")

    assert isinstance(translator.unless_needed(work, Opaque("an earlier cause", "")), Opaque)
    with pytest.raises(Undroppable):
        translator.unless_needed(work)
    with pytest.raises(Unsupported, match="nothing can be printed"):
        translator.unless_needed(translator.call, is_refused_within_a_loop, Scalar(COUNT))
