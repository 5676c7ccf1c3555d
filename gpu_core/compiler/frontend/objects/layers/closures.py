"""Translating a simulator's variables that may have no value, and the functions that it defines as it runs."""

import ast
from dataclasses import dataclass, replace
from inspect import Parameter, Signature
from types import FunctionType

from gpu_core.compiler.frontend import source, unset_names
from gpu_core.compiler.frontend.builder import Place
from gpu_core.compiler.frontend.calls import Arguments, Keywords
from gpu_core.compiler.frontend.evaluator import Frame
from gpu_core.compiler.frontend.joins import UNSET, Variables
from gpu_core.compiler.frontend.objects.layers.attributes import AttributeTranslator
from gpu_core.compiler.frontend.objects.memory.heap import MISSING
from gpu_core.compiler.frontend.translator import bound_to
from gpu_core.compiler.frontend.values import OneOf, RunTimeValue, Undroppable, Unsupported, Value
from gpu_core.compiler.library.faults import Problem


@dataclass(frozen=True, eq=False)
class Closure(RunTimeValue):
    """A lambda or a nested function. It sees the variables around it as they are when it is called."""

    tree: ast.FunctionDef
    signature: Signature
    frame: Frame  # of the call that made it
    outside: tuple[Variables, ...]  # which tell the comprehensions that were under way there
    place: Place

    description = "a function that is made while training"
    is_function = True


class ClosureTranslator(AttributeTranslator):
    """Keeps a flag for each variable that only some paths assign, and inlines lambdas and nested functions."""

    def enter(self, function: FunctionType, tree: ast.FunctionDef, names: Variables, place: Place) -> None:
        super().enter(function, tree, names, place)
        if place.is_users:
            self.frame.variables.update(dict.fromkeys(unset_names.may_be_read_unset(tree), MISSING))

    def _Name(self, node: ast.Name) -> Value:
        value = super()._Name(node)
        if node.id not in self.frame.variables:
            return value
        if value is MISSING:
            raise Unsupported(f"{node.id} is not defined here. Assign it first.")
        if not isinstance(value, OneOf):
            return value
        return self.present(value, Problem(f"{node.id} was read before it had a value", UnboundLocalError))

    def _Lambda(self, node: ast.Lambda) -> Closure:
        return self.closure(source.as_definition(node))

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Unsupported("a nested function cannot be compiled with a decorator. Make it a method.")
        if any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node)):
            raise Unsupported("yield cannot be compiled. Return a list or an array.")
        self.frame.variables[node.name] = self.closure(node)

    def closure(self, tree: ast.FunctionDef) -> Closure:
        """Translate the making of a function, at which its defaults are worked out."""
        signature = self._signature(tree.args)
        return Closure(tree, signature, self.frame, tuple(self.frame.outside), replace(self.builder.places[-1]))

    def _signature(self, written: ast.arguments) -> Signature:
        parameters = [Parameter(node.arg, Parameter.POSITIONAL_ONLY) for node in written.posonlyargs]
        parameters += [Parameter(node.arg, Parameter.POSITIONAL_OR_KEYWORD) for node in written.args]
        for position, default in enumerate(written.defaults, len(parameters) - len(written.defaults)):
            parameters[position] = parameters[position].replace(default=self.evaluate(default))
        if written.vararg:
            parameters.append(Parameter(written.vararg.arg, Parameter.VAR_POSITIONAL))
        for node, given in zip(written.kwonlyargs, written.kw_defaults, strict=True):
            value = self.evaluate(given) if given else Parameter.empty
            parameters.append(Parameter(node.arg, Parameter.KEYWORD_ONLY, default=value))
        if written.kwarg:
            parameters.append(Parameter(written.kwarg.arg, Parameter.VAR_KEYWORD))
        return Signature(parameters)

    def call_closure(self, closure: Closure, arguments: Arguments, keywords: Keywords) -> Value:
        """Inline a closure. It cannot assign the variables around it, so it is given copies of them."""
        names = self._names_around(closure)
        names.update(dict.fromkeys(sorted(unset_names.assigned_in(*closure.tree.body)), UNSET))
        names.update(bound_to(closure.signature, closure.tree.name, arguments, keywords))
        self.enter(closure.frame.function, closure.tree, names, replace(closure.place))
        return self.run_call(closure.tree)

    def _names_around(self, closure: Closure) -> Variables:
        maker = closure.frame
        depth = len(closure.outside)
        is_under_way = any(frame is maker for frame in self.frames)
        is_in_its_scope = list(map(id, maker.outside[:depth])) == list(map(id, closure.outside))
        if not (is_under_way and is_in_its_scope):
            raise Undroppable(
                "this function is called after the function or the comprehension that made it has ended. "
                "Make it a method, and pass it what it needs."
            )
        return maker.names_at(depth)
