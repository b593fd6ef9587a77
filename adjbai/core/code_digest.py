"""A digest of the code that a plug-in runs. Comments, docstrings, layout and unused code play no part."""

import ast
from collections.abc import Iterable
from functools import cache
from typing import Any

from adjbai.core.fingerprint import fingerprint

_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
# With these, code can reach a definition without naming it, so then the whole file counts.
_INDIRECT = {
    *("globals", "locals", "vars", "eval", "exec", "modules", "import_module", "__import__"),
    *("__globals__", "__subclasses__", "__init_subclass__", "__set_name__"),
}


@cache
def code_digest(source: str, name: str) -> str:
    """Covers the definition of ``name`` in this module's text, and all of the module that it may use."""
    statements = [single for one in ast.parse(source).body if _runs(one) for single in _one_import_each(one)]
    return fingerprint([_as_data(statement) for statement in _used_by(name, statements)])


def module_digest(source: str) -> str:
    """Covers all the code in a module's text."""
    return fingerprint(_as_data(ast.parse(source)))


def _used_by(name: str, statements: list[ast.stmt]) -> list[ast.stmt]:
    """Leaves out the statements that only bind names, if no statement that stays mentions those names."""
    if any(_names_in(statement) & _INDIRECT for statement in statements):
        return statements
    own_names = set().union(*map(_defined_by, statements))
    binds = {statement: _only_binds(statement, own_names) for statement in statements}
    used: list[ast.stmt] = []
    needed = {name}
    while True:
        more = [one for one in statements if not binds[one] or binds[one] & needed]
        if more == used:
            return used
        used = more
        needed = needed.union(*map(_names_in, used))


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}


def _only_binds(statement: ast.stmt, own_names: set[str]) -> set[str]:
    """The names that the statement binds. There are none if it may do more, such as fill a registry."""

    def are_imported(hooks: Iterable[ast.AST]) -> bool:
        return not any(_names_in(hook) & own_names for hook in hooks)

    match statement:
        case ast.FunctionDef() if are_imported(statement.decorator_list):
            return {statement.name}
        case ast.ClassDef() if are_imported([*statement.decorator_list, *statement.keywords]):
            is_plain = all(_only_binds(one, own_names) for one in statement.body if _runs(one))
            return {statement.name} if is_plain else set()
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
            return {alias.asname or alias.name.partition(".")[0]}
        case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)):
            does_more = any(isinstance(node, ast.Call | ast.NamedExpr) for node in ast.walk(statement))
            return set() if does_more else {target}
    return set()


def _one_import_each(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.Import):
        return [ast.Import([alias]) for alias in statement.names]
    if isinstance(statement, ast.ImportFrom):
        return [ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names]
    return [statement]


def _names_in(code: ast.AST) -> set[str]:
    """Attributes count as well, which can only keep more of the file."""
    names = {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
    return names | {node.attr for node in ast.walk(code) if isinstance(node, ast.Attribute)}


def _runs(node: Any) -> bool:
    """False for a docstring, for ``pass``, and for a block that runs only when the file is a script."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Pass():
            return False
        case ast.If(orelse=[]):
            return ast.unparse(node.test) != "__name__ == '__main__'"
    return True


def _as_data(node: Any) -> Any:
    """Unlike ``ast.dump`` this leaves out empty fields, to which each version of Python adds."""
    if isinstance(node, list):
        return [_as_data(item) for item in node if _runs(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: _as_data(value) for name, value in ast.iter_fields(node) if value is not None}
    return [type(node).__name__, {name: value for name, value in fields.items() if value}]
