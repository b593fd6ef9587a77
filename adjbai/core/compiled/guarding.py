"""Compiles a user's function so that its arithmetic gives Python's results, or else it stops.

numba's whole numbers have 64 bits, and wrap around in silence. A negative power of one is 0. So a *guard*
goes before each operation that could go wrong in such a way, and raises ``InexactError`` in place of a wrong
result. The caller may then compile the function again with that operation *widened*: done in floating point.

The two passes here follow "Customizing the Compiler" in numba's manual. numba does not promise to keep the
classes of its intermediate code as they are, so no other module uses them, and a test notices a change.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from numba import types
from numba.core import ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic, register_jitable

from adjbai.core.compiled.guards import IN_FLOATS, Guard, InexactError, Site, guard_for


def with_guards(function: Callable[..., Any], widened: frozenset[Site]) -> None:
    """Lets compiled code call the function. It checks its indices too, and does not reorder its sums."""

    class Compiler(CompilerBase):
        def define_pipelines(self) -> list[Any]:
            self.state.widened = widened
            passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
            passes.add_pass_after(_Widening, InlineClosureLikes)  # before numba works out the types
            passes.add_pass_after(_Guarding, NopythonRewrites)  # and after it
            passes.finalize()
            return [passes]

    options = {"boundscheck": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    register_jitable(pipeline_class=Compiler, forceinline=True, _nrt=True, **options)(function)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Widening(FunctionPass):
    """Numbers the operations, and replaces those that are to be widened."""

    _name = "adjbai_widening"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        widened = {(site.file, site.line, site.number): site.operation for site in state.widened}
        for number, (block, statement) in enumerate(_statements(state)):
            if not (operands := _operands(statement)) or not isinstance(statement, ir.Assign):
                continue
            file, line = statement.loc.filename, statement.loc.line
            # Later passes keep an expression's location, so its unused column can hold the number.
            where = statement.value.loc = ir.Loc(file, line, col=number)
            if operation := widened.get((file, line, number)):
                callee = _named(IN_FLOATS[operation], block, statement)
                statement.value = ir.Expr.call(callee, operands, (), where)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _Guarding(FunctionPass):
    _name = "adjbai_guarding"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block, statement in _statements(state):
            if not (operands := _operands(statement)):
                continue
            operation = _operation(statement, state.typemap)
            kinds = [types.unliteral(state.typemap[operand.name]) for operand in operands]
            if guard := guard_for(operation, kinds, is_widened=bool(state.widened)):
                where = statement.value.loc if isinstance(statement, ir.Assign) else statement.loc
                site = Site(where.filename, where.line, where.col, operation.__name__)
                _call_before(statement, block, _stopping(guard, site), [operands[0], operands[-1]], state)
        return True


def _statements(state: Any) -> Iterator[tuple[Any, Any]]:
    for block in state.func_ir.blocks.values():
        for statement in list(block.body):
            yield block, statement


def _operands(statement: Any) -> list[Any]:
    """Those of an operator or a call. For a store, they are the array and the value."""
    if isinstance(statement, ir.SetItem | ir.StaticSetItem):
        return [statement.target, statement.value]
    if not (isinstance(statement, ir.Assign) and isinstance(expression := statement.value, ir.Expr)):
        return []
    if expression.op in ("binop", "inplace_binop"):
        return [expression.lhs, expression.rhs]
    return list(expression.args) if expression.op == "call" and not expression.kws else []


def _operation(statement: Any, typemap: Any) -> Any:
    if not isinstance(statement, ir.Assign):
        return operator.setitem
    expression: Any = statement.value
    if expression.op == "call":
        callee = typemap[expression.func.name]
        return callee.typing_key if isinstance(callee, types.Function) else None
    return expression.immutable_fn if expression.op == "inplace_binop" else expression.fn


def _named(function: Any, block: Any, statement: Any) -> Any:
    """A new variable that holds the function by the time of this statement."""
    variable = block.scope.redefine("$guard", statement.loc)
    definition = ir.Assign(ir.Global(function.__name__, function, statement.loc), variable, statement.loc)
    _insert_before(statement, block, definition)
    return variable


def _insert_before(statement: Any, block: Any, new: Any) -> None:
    # numba's own `insert_after` finds a statement by equality, which ignores where it stands.
    block.body.insert([one is statement for one in block.body].index(True), new)


def _call_before(statement: Any, block: Any, function: Any, arguments: list[Any], state: Any) -> None:
    """numba has worked out the types already, so those of the new call are entered here."""
    callee, result = _named(function, block, statement), block.scope.redefine("$guarded", statement.loc)
    call = ir.Expr.call(callee, arguments, (), statement.loc)
    _insert_before(statement, block, ir.Assign(call, result, statement.loc))
    state.typingctx.refresh()
    kind = state.typemap[callee.name] = state.typingctx.resolve_value_type(function)
    state.typemap[result.name] = types.none
    kinds = tuple(types.unliteral(state.typemap[argument.name]) for argument in arguments)
    state.calltypes[call] = kind.get_call_type(state.typingctx, kinds, {})


def _stopping(guard: Guard, site: Site) -> Any:
    """A function for compiled code, which raises an error if the guard objects to its arguments."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.if_then(guard(context, builder, signature.args, values), likely=False):
            context.call_conv.return_user_exc(builder, InexactError, tuple(site))
        return context.get_dummy_value()

    @intrinsic
    def stop_if_inexact(_: Any, first: Any, last: Any) -> Any:
        return types.none(first, last), generate

    return stop_if_inexact
