"""Writes all of a file's mutants into one source, each behind a switch, so that one build serves them all."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

OPERATORS = {
    "==": "!=", "!=": "==", "&&": "||", "||": "&&", "<": ">", ">": "<", "<=": ">", ">=": "<",
    "+": "-", "-": "+", "*": "/", "/": "*", "%": "/", "+=": "-=", "-=": "+=", "|=": "&=", "&=": "|=",
}  # fmt: skip


@dataclass(eq=False)
class Mutant:
    number: int
    description: str
    code: str
    compiles: bool = True
    # Bytes of the written source: the mutant's own code, and all that it is a choice within.
    own: range = field(default_factory=lambda: range(0))
    whole: range = field(default_factory=lambda: range(0))


def text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def is_exempt(node: Node) -> bool:
    """Constants cannot ask the switch, and tests and `Debug` output decide nothing."""
    match node.type:
        case "const_item" | "static_item" | "attribute_item":
            return True
        case "function_item":
            return any("const" in text(it) for it in node.children if it.type == "function_modifiers")
        case "impl_item":
            return text(node.child_by_field_name("trait")).endswith("Debug")
    return node.type == "mod_item" and text(node.child_by_field_name("name")) == "tests"


def changes(node: Node) -> list[str]:
    if node.type in ("binary_expression", "compound_assignment_expr"):
        left, operator, right = (text(node.child_by_field_name(it)) for it in ("left", "operator", "right"))
        return [f"({left}) {OPERATORS[operator]} ({right})"] if operator in OPERATORS else []
    if node.type == "unary_expression" and text(node).startswith("!"):
        return [text(node)[1:]]
    if node.type == "block" and node.parent and node.parent.type == "function_item":
        result = text(node.parent.child_by_field_name("return_type"))
        values = ["true", "false"] if result == "bool" else ["Default::default()"]
        return [] if "impl " in result else [f"return {value}" for value in values]
    return []


class Source:
    def __init__(self, path: Path, numbers: Iterator[int]) -> None:
        self.path, self.original = path, path.read_bytes()
        self.root = Parser(Language(tree_sitter_rust.language())).parse(self.original).root_node
        self.by_node: dict[int, list[Mutant]] = {}
        self.find(self.root, numbers)
        self.mutants = [mutant for mutants in self.by_node.values() for mutant in mutants]

    def find(self, node: Node, numbers: Iterator[int]) -> None:
        if is_exempt(node):
            return
        for code in changes(node):
            line = (node.child_by_field_name("operator") or node).start_point.row + 1
            description = f"{self.path}:{line}: {' '.join(code.split())[:140]}"
            self.by_node.setdefault(node.id, []).append(Mutant(next(numbers), description, code))
        for child in node.children:
            self.find(child, numbers)

    def written(self) -> bytes:
        out = bytearray(self.original[: self.root.start_byte])
        self.write(self.root, out)
        return bytes(out)

    def write(self, node: Node, out: bytearray) -> None:
        mutants = [mutant for mutant in self.by_node.get(node.id, []) if mutant.compiles]
        start, brackets = len(out), b"{}" if node.type == "block" else b"()"
        out += brackets[:1] if mutants else b""
        for mutant in mutants:
            own = len(out)
            out += f"if crate::is_mutant({mutant.number}) {{ {mutant.code} }} else ".encode()
            mutant.own = range(own, len(out))
        out += b"{" if mutants else b""
        position = node.start_byte
        for child in node.children:
            out += self.original[position : child.start_byte]
            self.write(child, out)
            position = child.end_byte
        out += self.original[position : node.end_byte]
        out += b"}" + brackets[1:] if mutants else b""
        for mutant in mutants:
            mutant.whole = range(start, len(out))

    def blame(self, offset: int) -> Mutant | None:
        """The mutant that most likely caused the compiler's error at `offset`."""
        near = [it for it in self.mutants if it.compiles and offset in it.whole]
        return min(near, key=lambda it: (offset not in it.own, len(it.whole)), default=None)
