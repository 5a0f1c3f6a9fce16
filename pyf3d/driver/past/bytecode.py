"""What a piece of the deck's compiled code says of itself. Nothing here runs it.

Compiled code is there for every function, with or without its file, and holds no comments.
"""

import dis
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from pyf3d.hashes import short_hash

ANY_KEY = "*"  # of sim.user, for code that does not spell out its keys

_IDLE = {"NOP", "EXTENDED_ARG", "RESUME", "NOT_TAKEN"}  # they come and go with the text's layout
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_CHANGE_IN_PLACE = {"append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault"}
_CHANGE_IN_PLACE |= {"add", "fill", "setattr"}


@dataclass
class Reading:
    digest: str = ""
    # The variables that it takes from outside, each with the constant keys by which it indexes one.
    variables: dict[tuple[str, tuple[Any, ...]], None] = field(default_factory=dict)
    assigned: set[str] = field(default_factory=set)  # the variables outside it that it assigns
    words: set[str] = field(default_factory=set)  # the attributes that it loads, and its strings
    imports: set[str] = field(default_factory=set)
    user_keys: set[str] = field(default_factory=set)  # those of sim.user that it uses
    looked_up: set[str] = field(default_factory=set)  # those among them that it plainly reads
    steers: bool = False  # it may call sim.set or sim.edit
    writes: bool = False  # it may change a list, a dict or an object in place
    yields: bool = False


def _constant(code: CodeType, instruction: dis.Instruction) -> Any:
    is_listed = instruction.opcode in dis.hasconst
    return code.co_consts[instruction.arg or 0] if is_listed else instruction.argval


def _is_variable(operation: str) -> bool:
    return any(kind in operation for kind in ("_FAST", "_NAME", "_GLOBAL", "_DEREF"))


def _names(argument: Any) -> tuple[str, ...]:
    """From Python 3.13 on, one instruction may load or store two variables."""
    return argument if isinstance(argument, tuple) else (argument,)


def _is_subscript(instruction: dis.Instruction) -> bool:
    return instruction.opname == "BINARY_SUBSCR" or instruction.argrepr == "[]"


def _keys(following: Sequence[dis.Instruction]) -> tuple[Any, ...]:
    """The keys in `name["a"]["b"]`, from the instructions after the name."""
    keys = []
    for key, use in zip(following[::2], following[1::2], strict=False):
        if key.opname not in _CONSTANTS or not _is_subscript(use):
            break
        keys.append(key.argval)
    return tuple(keys)


def _may_be_sim_set(code: CodeType, following: Sequence[dis.Instruction]) -> bool:
    """False for a call of `.set` that the simulation's would refuse, as `axes.set(title=...)`."""

    def start(instruction: dis.Instruction) -> tuple[int | None, int | None]:
        place = instruction.positions or dis.Positions()
        return place.lineno, place.col_offset

    for number, call in enumerate(following):
        if call.opname in ("CALL", "CALL_KW") and start(call) == start(following[0]):
            before = [each for each in following[:number] if each.opname != "PRECALL"][-1]
            is_named = before.opname == "KW_NAMES" or call.opname == "CALL_KW"
            names = _constant(code, before) if is_named else ()
            return None in start(call) or "settings" in names or (call.arg or 0) > len(names)
    return True


def _note_user(reading: Reading, following: Sequence[dis.Instruction]) -> None:
    """`following` are the instructions after `.user`."""
    method = following[0].argval if following and following[0].opname in _ATTRIBUTES else None
    rest = following[1:] if method in ("get", "setdefault", "pop") else following
    if len(rest) < 2 or rest[0].opname != "LOAD_CONST" or not isinstance(rest[0].argval, str):
        reading.user_keys.add(ANY_KEY)
        return
    reading.user_keys.add(rest[0].argval)
    if method == "get" or _is_subscript(rest[1]):
        reading.looked_up.add(rest[0].argval)


def _take_in(reading: Reading, inner: Reading, own: Sequence[str]) -> None:
    """Add what a nested function does. It gets the variables `own` from the code around it."""
    reading.variables |= {each: None for each in inner.variables if each[0] not in own}
    reading.assigned |= inner.assigned - set(own)
    for name in ("words", "imports", "user_keys", "looked_up"):
        getattr(reading, name).update(getattr(inner, name))
    reading.steers |= inner.steers
    reading.writes |= inner.writes


def _read(code: CodeType, span: set[int] | None, nested: bool = True) -> Reading:
    """Of a whole function; or of a `span` of its offsets, for which all variables are outside."""
    reading = Reading()
    found = [each for each in dis.get_instructions(code) if span is None or each.offset in span]
    instructions = [each for each in found if each.opname not in _IDLE]
    places = {}  # by offset, how many instructions that are not idle come before
    count = 0
    for each in found:
        places[each.offset] = count
        count += each.opname not in _IDLE
    own = [*code.co_varnames, *code.co_cellvars] if span is None else []
    has_branched = False
    spelt = []
    for number, instruction in enumerate(instructions):
        name, value = instruction.opname, _constant(code, instruction)
        following = instructions[number + 1 : number + 9]
        if isinstance(value, CodeType):
            inner = read_function(value)
            value = inner.digest
            if nested:
                _take_in(reading, inner, own)
        elif instruction.opcode in dis.hasjrel:
            value = places.get(value)
            has_branched = True
        elif name == "LOAD_CONST":
            items = value if isinstance(value, tuple | frozenset) else [value]
            reading.words |= {item for item in items if isinstance(item, str)}
            value = sorted(map(repr, value)) if isinstance(value, frozenset) else value
        elif name in _ATTRIBUTES:
            reading.words.add(value)
            reading.writes |= value in _CHANGE_IN_PLACE
            reading.steers |= value == "edit"
            reading.steers |= value == "set" and _may_be_sim_set(code, instructions[number:])
            if value == "user":
                _note_user(reading, following)
        elif name == "IMPORT_NAME":
            reading.imports.add(value)
        elif name in ("STORE_SUBSCR", "STORE_ATTR", "STORE_SLICE", "DELETE_SUBSCR"):
            reading.writes = True
        elif name.startswith(("LOAD", "STORE")) and _is_variable(name):
            verbs = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            names = _names(value)
            for verb, variable in zip(verbs, names, strict=True):
                if variable in own or name.endswith("_AND_CLEAR"):
                    continue
                if verb == "LOAD":
                    keys = _keys(following) if variable == names[-1] else ()
                    reading.variables[variable, keys] = None
                else:
                    reading.assigned.add(variable)
                    own += [variable] if span and not has_branched else []
        reading.yields |= name == "YIELD_VALUE"
        spelt.append((name, value))
    reading.digest = short_hash(ascii(spelt))
    return reading


@functools.lru_cache(maxsize=1024)
def read_function(code: CodeType) -> Reading:
    """With the functions that it defines."""
    return _read(code, None)


@functools.lru_cache(maxsize=256)
def read_top_level(code: CodeType) -> Reading:
    """Without the functions that it defines."""
    return _read(code, None, nested=False)


@functools.lru_cache(maxsize=256)
def read_block(code: CodeType, offset: int) -> Reading:
    """The body of the `with` statement that is being entered at this offset. If there is none, as
    in a call of `ExitStack.enter_context`, it is all the code from there on."""
    later = [each.offset for each in dis.get_instructions(code) if each.offset > offset]
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    handlers = {at: each.target for each in entries for at in range(each.start, each.end)}
    if not any(each.start == later[0] for each in entries):
        return _read(code, set(later))

    def is_inside(at: int) -> bool:
        """Whether an exception there comes to the statement's exit. The compiler may have moved
        parts of the body to the end of the code."""
        while at in handlers and handlers[at] != handlers[later[0]]:
            at = handlers[at]
        return at in handlers

    return _read(code, set(filter(is_inside, later)))


@functools.lru_cache(maxsize=256)
def loaded_between(code: CodeType, first: int, last: int) -> set[str]:
    """The variables that may have been read on the way from one offset to another."""
    instructions = list(dis.get_instructions(code))
    for each in instructions:
        if each.opcode in dis.hasjrel and each.argval <= last <= each.offset:  # a loop
            first, last = min(first, each.argval), each.offset
    between = (each for each in instructions if first <= each.offset <= last)
    loads = (each for each in between if "LOAD" in each.opname and _is_variable(each.opname))
    return {name for each in loads for name in _names(each.argval)}
