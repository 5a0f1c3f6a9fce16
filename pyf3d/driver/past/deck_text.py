"""What the text of a deck says of itself, for the checks that values alone cannot make."""

import ast
import functools
import os
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from pyf3d.hashes import short_hash

PULSES, CALLBACKS, EDITS, GUARDED = "pulses", "callbacks", "edits", "guarded"
TEXT = "its text"


class Passage(NamedTuple):
    """A pulse, a callback that sets or edits, an edit, or an `if` on `sim.replaying` that holds a
    set or an edit; with the statements that its names come from."""

    kind: str
    path: str
    lines: range  # of an `if`, only its condition's
    parts: dict[str, str]  # a digest of its text, and the parameters and modules that it names


@functools.lru_cache(maxsize=32)
def _parsed(text: str) -> ast.Module:
    """Without its docstrings. A text that this Python cannot parse counts as one string."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.Module([ast.Expr(ast.Constant(text))], [])
    for node in ast.walk(tree):
        is_documented = isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef)
        if is_documented and ast.get_docstring(node) is not None:  # type: ignore[arg-type]
            node.body = node.body[1:]  # type: ignore[attr-defined]
    return tree


@functools.lru_cache(maxsize=32)
def digest(text: str) -> str:
    """It passes over comments, docstrings and layout."""
    return short_hash(ast.unparse(_parsed(text)))


def _words(nodes: list[ast.AST]) -> set[str]:
    found = set()
    for node in (inner for each in nodes for inner in ast.walk(each)):
        if isinstance(node, ast.Attribute):
            found.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            found.add(node.value)
        elif isinstance(node, ast.alias):
            found.add(node.name.partition(".")[0])
        elif isinstance(node, ast.ImportFrom) and node.module:
            found.add(node.module.partition(".")[0])
    return found


@functools.lru_cache(maxsize=32)
def words(text: str) -> set[str]:
    """Its strings, its names and attributes, and what it imports."""
    tree = _parsed(text)
    return _words([tree]) | {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _called(node: ast.AST) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _steers(nodes: list[ast.AST]) -> bool:
    calls = (inner for each in nodes for inner in ast.walk(each) if isinstance(inner, ast.Call))
    methods = (call for call in calls if isinstance(call.func, ast.Attribute) and call.args)
    return any(_called(call) in ("set", "edit") for call in methods)


def _definitions(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The statements that give a name its value, but for the parameters'."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for name in node.names:
                alone = ast.Import([name])
                is_from = isinstance(node, ast.ImportFrom)
                own = ast.ImportFrom(getattr(node, "module", None), [name], 0) if is_from else alone
                yield name.asname or name.name.partition(".")[0], own
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            is_parameters = node.value and _called(node.value) == "parameters"
            for each in () if is_parameters else chain(*map(ast.walk, targets)):
                if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
                    yield each.id, node


def _with_definitions(tree: ast.AST, root: ast.AST) -> list[ast.AST]:
    """The node, and the statements that its names come from."""
    uses = (n for n in ast.walk(tree) if isinstance(n, ast.Attribute) and n.attr in ("run", "step"))
    simulations = {use.value.id for use in uses if isinstance(use.value, ast.Name)}
    fields = {getattr(item.optional_vars, "id", "") for item in getattr(root, "items", ())}
    nodes = [root]
    unused = [(name, each) for name, each in _definitions(tree) if name not in simulations | fields]
    for node in nodes:
        inside = list(ast.walk(node))
        names = {each.id for each in inside if isinstance(each, ast.Name)}
        names -= {each.arg for each in inside if isinstance(each, ast.arg)}
        nodes += [each for name, each in unused if name in names and each not in inside]
        unused = [(name, each) for name, each in unused if name not in names]
    return nodes


def _roots(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == "pulse":
            yield PULSES, node.value
        elif _called(node) == "Callback":
            yield CALLBACKS, node
        elif isinstance(node, ast.With):
            if any(_called(item.context_expr) == "edit" for item in node.items):
                yield EDITS, node
        elif isinstance(node, ast.If) and "replaying" in _words([node.test]):
            yield GUARDED, node


@functools.lru_cache(maxsize=32)
def _passages(text: str) -> list[tuple[str, range, str, set[str]]]:
    tree, found = _parsed(text), []
    for kind, root in _roots(tree):
        nodes = _with_definitions(tree, root)
        if kind == PULSES or _steers(nodes):
            first: Any = getattr(root, "test", root)
            lines = range(first.lineno, first.end_lineno + 1)
            own = short_hash("\n".join(map(ast.unparse, nodes)))
            found.append((kind, lines, own, _words(nodes)))
    return found


def texts(made_from: Mapping[str, Any]) -> dict[str, str]:
    """The deck and the files that it includes, by path. `made_from` is a launch's record."""
    deck = made_from["deck"]
    return ({deck["path"]: deck["text"]} | made_from.get("included", {})) if deck else {}


def passages(made_from: Mapping[str, Any]) -> Iterator[Passage]:
    for path, text in texts(made_from).items():
        for kind, lines, own, named in _passages(text):
            parts = {TEXT: f"#{own}"}
            for name, value in made_from["parameters"].items():
                if name in named:
                    parts[f"the parameter {name}"] = repr(value)
            for module, checksum in made_from.get("modules", {}).items():
                if (name := os.path.basename(module)).removesuffix(".py") in named:
                    parts[name] = f"#{checksum}"
            yield Passage(kind, path, lines, parts)
