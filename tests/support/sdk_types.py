"""An SDK's types, read from its source: discord.py's cannot be imported at run time."""

import ast
from importlib.util import find_spec
from pathlib import Path

MARK = "zebra"


class Types:
    def __init__(self, package, pattern, left_out, open_ended=()):
        """A field whose type is one of `open_ended` may hold any of its subclasses."""
        self._left_out, self._open_ended, self._seen = left_out, open_ended, set()
        self._classes, self._aliases = {}, {}
        for path in sorted(Path(find_spec(package).origin).parent.glob(pattern)):
            for node in _statements(ast.parse(path.read_text("utf-8")).body):
                if isinstance(node, ast.ClassDef):
                    self._classes[node.name] = node
                elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                    target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
                    self._aliases.setdefault(ast.unparse(target), node.value)

    def text_fields(self, kind, holder):
        """Each one that is not left out: its path, and a value with the mark in its place."""
        for each in self._variants(kind):
            if each not in self._left_out and (holder, each) not in self._seen:
                self._seen.add((holder, each))
                for name, annotation in self._fields(each).items():
                    if self._left_out.isdisjoint({name, f"{holder}.{name}", f"{each}.{name}"}):
                        yield from self._under(each, name, annotation)

    def _under(self, owner, name, annotation):
        for kind, in_list in self._kinds(annotation):
            found = [(f"{owner}.{name}", MARK)] if kind == "str" else self.text_fields(kind, name)
            for path, value in found:
                yield path, {name: [value] if in_list else value}

    def _bases(self, kind):
        return [
            name for name in map(ast.unparse, self._classes[kind].bases) if name in self._classes
        ]

    def _variants(self, kind):
        found = [kind]
        for each in found if kind in self._open_ended else ():
            found += [other for other in self._classes if each in self._bases(other)]
        return found

    def _fields(self, kind):
        fields = {k: v for base in self._bases(kind) for k, v in self._fields(base).items()}
        for node in self._classes[kind].body:
            if isinstance(node, ast.AnnAssign):
                fields[node.target.id] = node.annotation
            elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
                given = (*node.args.args, *node.args.kwonlyargs)
                fields |= {each.arg: each.annotation for each in given if each.annotation}
        return fields

    def _kinds(self, node, in_list=False, aliases=()):
        """The classes that an annotation allows, each with whether it is in a list."""
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node = ast.parse(node.value, mode="eval").body
        if isinstance(node, ast.Name):
            if node.id == "str" or node.id in self._classes:
                yield node.id, in_list
            elif node.id in self._aliases and node.id not in aliases:
                yield from self._kinds(self._aliases[node.id], in_list, (*aliases, node.id))
        elif isinstance(node, ast.Subscript):
            outer = ast.unparse(node.value).lower()
            inner = node.slice.elts[0] if outer == "annotated" else node.slice
            if outer not in ("literal", "dict", "set"):
                yield from self._kinds(inner, in_list or outer in ("list", "sequence"), aliases)
        elif isinstance(node, ast.BinOp | ast.Tuple):
            for inner in ast.iter_child_nodes(node):
                yield from self._kinds(inner, in_list, aliases)


def _statements(body):
    for node in body:
        yield from _statements(node.body) if isinstance(node, ast.If) else [node]
