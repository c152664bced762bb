"""Write the loops around a model's equations, as source for numba.

An *entry* is one step of a trial, or several equal ones. A *block* is the entries that share their parameters
and their backward induction. Two functions are written. ``by_entry`` takes one value of each cell's
parameters, and fills its vector lanes with blocks in the induction and with entries afterwards.
``by_cell_in_lanes`` takes ``LANES`` values of each cell's parameters.

Whatever depends on the data alone is left out: NumPy computes it once, as a row of ``Entries``.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from urnbox.inference.kernels.log_terms import print_sum, split
from urnbox.inference.kernels.printing import Printer
from urnbox.inference.kernels.programs import AFTER, Program, differentiating, predicting
from urnbox.models.equations import PARAMETER, Equations
from urnbox.models.expressions import Expression, parts_of, symbols_in
from urnbox.models.tasks.task import COUNT, OBSERVED, STATE, STEP, TRIAL

DATA = (TRIAL, COUNT, STATE, STEP, OBSERVED)

_IMPORTS = "from urnbox.inference.kernels.entries import Entries, Work"

_INDUCTION = """
VALUES = {values}


@inner
def backward_induction(given, entries, setting, value):
    size, table = entries.size[setting], entries.tables[setting]
    {by_block}
    one, values, here = np.uint64(1), np.uint64(VALUES), np.uint64((size + 1) * (size + 2) // 2)
    for s in range(here * values, (here + np.uint64(size + 2)) * values):
        value[s] = 0.0
    for drawn in range(size, -1, -1):
        width = np.uint64(drawn + 1)
        here -= width
        {by_count}
        mirrored = width >> one if entries.symmetric[setting] else np.uint64(0)
        for s in range(here, here + width - mirrored):
            {by_state}
        for s in range(mirrored):
            for k in range(values):
                value[(here + width - one - s) * values + k] = value[(here + s) * values + k]


@inner
def fill_given(theta, entries, b, given):
    own = theta[entries.block_cell[b]]
    for k in range(own.size):
        given[k] = own[k]
    for k in range(entries.block_inputs.shape[1]):
        given[own.size + k] = entries.block_inputs[b, k]


@inner
def look_ahead(theta, entries, work):
    b, blocks, size = 0, entries.block_cell.size, len(work.given) // LANES
    while b < blocks:
        setting, count = entries.block_setting[b], 1
        while count < LANES and b + count < blocks and entries.block_setting[b + count] == setting:
            count += 1
        if {is_too_few}:
            count, stride = 1, np.uint64(1)
            fill_given(theta, entries, b, work.given)
            backward_induction(work.given, entries, setting, work.value)
        else:
            stride = np.uint64(LANES)
            for lane in range(LANES):
                fill_given(theta, entries, b + min(lane, count - 1), work.given[lane::LANES])
            given, value = in_lanes(work.given), in_lanes(work.value)
            backward_induction(given, entries, setting, value)
        for lane in range(count):
            start, end = entries.block_start[b + lane], entries.block_start[b + lane + 1]
            for e in range(np.uint64(start), np.uint64(end)):
                place = np.uint64(entries.after_blue[e] * VALUES) * stride + np.uint64(lane)
                for k in range(np.uint64(2 * VALUES)):
                    work.rows[k, e] = work.value[place + k * stride]
        b += count
"""

_BY_ENTRY = """
def by_entry(theta: Matrix, entries: Entries, work: Work):
    {look_ahead}
    for b in range(entries.block_cell.size):
        own = theta[entries.block_cell[b]]
        {by_block}
        for e in range(np.uint64(entries.block_start[b]), np.uint64(entries.block_start[b + 1])):
            {spread}
    rows, inputs, out = in_lanes(work.rows), in_lanes(entries.inputs), in_lanes(work.out)
    for e in range(np.uint64(inputs.shape[1])):
        {by_entry}
"""

_IN_LANES = """
def by_cell_in_lanes(theta: Matrix, entries: Entries, work: Work, place: Indices, total: Vector):
    given, value, inputs = in_lanes(work.given), in_lanes(work.value), entries.inputs
    total[:] = 0.0
    for b, cell in enumerate(entries.block_cell):
        own, setting, subtotal, product = in_lanes(theta)[cell], entries.block_setting[b], 0.0, 1.0
        {by_block}
        for e in range(np.uint64(entries.block_start[b]), np.uint64(entries.block_start[b + 1])):
            {by_entry}
            if e % np.uint64({most_factors}) == 0:
                subtotal, product = subtotal - log(product), 1.0
        in_lanes(total)[place[cell]] += subtotal - log(product)
"""

_MOST_FACTORS = 64
"""Each factor of a product of normalisers is at most 3⁷, so this many cannot overflow."""

_FEWEST_FOR_LANES = 3
"""An induction in lanes costs about as much as this many plain ones."""


@dataclass(frozen=True, eq=False)
class Source:
    """The code, and what it expects in the rows of ``Entries`` and ``Work``."""

    code: str
    inputs: list[Expression]  # the rows of ``Entries.inputs``
    tables: list[Expression]  # the columns of ``Entries.tables``
    block_inputs: list[Expression]  # the columns of ``Entries.block_inputs``
    shape: tuple[int, int, int]  # the values in a state, and the rows of ``Work.rows`` and ``Work.out``


def _numbered(expressions: Iterable[Expression], template: str, start: int = 0) -> dict[Expression, str]:
    return {expression: template.format(k) for k, expression in enumerate(expressions, start)}


def _induction(
    program: Program, tables: list[Expression], block_inputs: list[Expression], always_in_lanes: bool
) -> str:
    """Compute each part in the outermost loop that it can be. A state's values stand side by side."""
    if not program.values:
        return ""
    values, printer, parts = list(program.values.values()), Printer(), {}
    for expression, code in _numbered([*program.parameters, *block_inputs], "given[{}]").items():
        printer.define(expression, code)
    by_state = [part for part in tables if symbols_in([part], STATE)]
    for part in parts_of(values, (PARAMETER, TRIAL)):
        printer(part)
    parts["by_block"] = printer.flush(1)
    for column, part in enumerate(tables):
        if symbols_in([part], STATE):
            printer.names[part] = f"table[{column}, s]"
        else:
            printer.define(part, f"table[{column}, here]")
    for part in parts_of(values, (PARAMETER, TRIAL, COUNT), leave=by_state):
        printer(part)
    place = "value[({}) * values + np.uint64({})]".format
    printer.lines += [f"red{k} = {place('here + width', k)}" for k in range(len(values))]
    parts["by_count"] = printer.flush(2)
    for k, (blue, red) in enumerate(program.values):
        printer.names |= {blue: f"blue{k}", red: f"red{k}"}
        printer.lines.append(f"blue{k}, red{k} = red{k}, {place('s + width + one', k)}")
    for k, value in enumerate(values):
        printer.assign(place("s", k), value)
    parts["by_state"] = printer.flush(3)
    is_too_few = "False" if always_in_lanes else f"count < {_FEWEST_FOR_LANES}"
    return _INDUCTION.format(**parts, values=len(values), is_too_few=is_too_few)


def _remember(printer: Printer, program: Program) -> dict[Expression, str]:
    """Print the step of the forward recursion. Give the variables that hold the memories."""
    memories = _numbered(program.start, "memory{}")
    before = dict(printer.names)
    printer.names |= memories
    values = [
        f"where(entries.step[e] == 0, {printer(program.start[m])}, {printer(program.update[m])})"
        for m in memories
    ]
    if memories:
        printer.lines.append(f"{', '.join(memories.values())} = {', '.join(values)}")
    printer.names = before | memories  # What was computed from the earlier memories is out of date.
    return memories


def _start_block(program: Program, inputs: list[Expression]) -> Printer:
    printer = Printer(_numbered(inputs, "entries.inputs[{}, e]"))
    for parameter, code in _numbered(program.parameters, "own[{}]").items():
        printer.define(parameter, code)
    for part in parts_of([*program.results, *program.start.values(), *program.update.values()], (PARAMETER,)):
        printer(part)
    printer.lines += [f"memory{k} = 0.0" for k in range(len(program.start))]
    return printer


def _by_entry(program: Program, inputs: list[Expression]) -> tuple[str, int]:
    """Spread parameters and memories over each block's entries, so that the rest is one loop in lanes."""
    printer = _start_block(program, inputs)
    by_block = printer.flush(2)
    ahead = [symbol for after_one_colour in zip(*program.values, strict=True) for symbol in after_one_colour]
    spread = [*parts_of(program.results, (PARAMETER,)), *_remember(printer, program)]
    for part, target in _numbered(spread, "work.rows[{}, e]", start=len(ahead)).items():
        printer.assign(target, part)
    rows = _numbered([*ahead, *spread], "rows[{}, e]")
    in_lanes = Printer(rows | _numbered(inputs, "inputs[{}, e]"))
    names = [in_lanes(result) for result in program.results]
    in_lanes.lines += [f"out[{k}, e] = {name}" for k, name in enumerate(names)]
    code = _BY_ENTRY.format(
        look_ahead="look_ahead(theta, entries, work)" if program.values else "",
        by_block=by_block,
        spread=printer.flush(3),
        by_entry=in_lanes.flush(2),
    )
    return code, len(rows)


def _in_lanes(program: Program, inputs: list[Expression]) -> str:
    printer = _start_block(program, inputs)
    # A memory must start in lanes, or numba cannot type a comparison with it. The first step replaces it.
    printer.lines += [f"memory{k} = own[0]" for k in range(len(program.start)) if program.parameters]
    if program.values:
        printer.lines.append("fill_given(in_lanes(theta), entries, b, given)")
        printer.lines.append("backward_induction(given, entries, setting, value)")
    by_block = printer.flush(2)
    printer.names |= _numbered(AFTER, "value[np.uint64(entries.after_blue[e] + {})]")
    _remember(printer, program)
    rest, weights = split(program.results[0], DATA)
    printer.flags = dict.fromkeys(inputs)
    print_sum(printer, rest, weights)
    most_factors = max(1, _MOST_FACTORS // max(1, len(weights)))
    return _IN_LANES.format(by_block=by_block, by_entry=printer.flush(3), most_factors=most_factors)


@functools.lru_cache(maxsize=64)
def write_source(equations: Equations, by: tuple[str, ...] = ()) -> Source:
    """With the names of some parameters, ``by_entry`` gives derivatives by them in place of predictions.

    Either code reads the same ``Entries``.
    """
    rest, weights = split(equations.log_likelihood, DATA)
    inputs = parts_of([*equations.along_the_trial, rest, *weights, *weights.values()], DATA)
    value = [] if equations.value is None else [equations.value]
    tables, block_inputs = parts_of(value, (COUNT, STATE)), symbols_in(value, TRIAL)
    program = differentiating(equations, by) if by else predicting(equations)
    by_entry, rows = _by_entry(program, inputs)
    # Derivatives are for populations, whose people fill the lanes. One kind of induction compiles sooner.
    induction = _induction(program, tables, block_inputs, always_in_lanes=bool(by))
    code = [induction, by_entry, "" if by else _in_lanes(program, inputs)]
    shape = len(program.values), rows, len(program.results)
    return Source("\n".join([_IMPORTS, *code]), inputs, tables, block_inputs, shape)
