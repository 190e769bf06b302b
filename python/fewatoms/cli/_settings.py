"""The values of --set."""

import ast
from typing import Any

import fewatoms as fa

_CLASSES = ("LassoCoder", "Layer", "NNLSCoder", "OMPCoder", "Whitener")
_WORDS = {"true": True, "false": False, "none": None}


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in _CLASSES:
            options = {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
            return getattr(fa, name)(*map(_value, node.args), **options)
        case ast.List():
            return list(map(_value, node.elts))
        case ast.Tuple():
            return tuple(map(_value, node.elts))
        case ast.Name():
            return _WORDS.get(node.id.lower(), node.id)
    return ast.literal_eval(node)


def parse_value(text: str) -> Any:
    """A Python literal, which may hold coders, layers and bare words. Anything else, such as a path, is text.

    Nothing is evaluated.
    """
    try:
        return _value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        return text
