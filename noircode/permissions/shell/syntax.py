"""Walk a syntax tree for its commands and redirections, checking the parser against bash's own rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from noircode.permissions.shell.quoting import read_here_text, read_word
from noircode.permissions.shell.words import Command, Redirect, Word, names, variable_of

if TYPE_CHECKING:
    from tree_sitter import Node

    from noircode.permissions.shell.heredocs import HereDocument
    from noircode.permissions.shell.script import Script

MOST_COMMANDS = 1000
DEEPEST = 50
TOO_INVOLVED = "it is too long or too deeply nested to check"
_MOST_WORDS = 5000

_LOOPS = frozenset({"for_statement", "while_statement", "c_style_for_statement", "function_definition"})
_GROUPS = _LOOPS | {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "do_group"),
    *("if_statement", "elif_clause", "else_clause", "case_statement", "case_item"),
}
_SIMPLE = frozenset({"command", "declaration_command", "unset_command", "test_command"})
_ASSIGNMENTS = frozenset({"variable_assignment", "variable_assignments"})
_STATEMENTS = _GROUPS | _SIMPLE | _ASSIGNMENTS | {"redirected_statement"}
_REDIRECTS = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_RESERVED = names("! { } [[ ]] if then elif else fi for while until do done case esac select function in coproc")
_UNCLEAR = "it is unclear where one word ends"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[.*\])?\+?=", re.ASCII)
_DESCRIPTOR = re.compile(rb"\d+[<>](?!\()")  # the parser takes the one in `0<f` for a word
_BLANKS = re.compile(rb"(?:\\\n)*+[ \t](?:[ \t]|\\\n)*+")
_SPACING = re.compile(rb"(?:[ \t\n]|\\\n)*+")
_CONSTANT_SUM = re.compile(r"\$?\(\([\d\s+*/%()<>=!&|-]*\)\)")
_PLAIN_SUBSTITUTION = re.compile(r"\$\(([\w %+./|<-]++)\)")
_PLAIN_SUM = re.compile(r"(?:for\s*)?\$?\(\((?:[\w\s+*/%()<>=!&|;,?:-]|\$\w+|\$\{#?\w+(?:\[@\])?\})*\)\)")


@dataclass
class Walker:
    found: Script
    source: bytes
    documents: dict[str, HereDocument]  # those that were cut out and have not been met yet
    repeats: bool
    repairs: dict[int, bytes] = field(default_factory=dict)  # to insert, so that the parser reads it as bash does

    def program(self, root: Node) -> None:
        if root.has_error:
            self.doubt("it could not be parsed")
        children = root.children
        self.spacing(0, children[0].start_byte if children else len(self.source))
        self.spacing(children[-1].end_byte if children else 0, len(self.source))
        self.statement(root)
        if self.documents:
            self.doubt("a here-document in it is not understood")

    def slice(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")

    def text(self, node: Node) -> str:
        return self.slice(node.start_byte, node.end_byte)

    def doubt(self, reason: str) -> None:
        self.found.doubts.append(reason)

    def value(self, variable: str) -> tuple[str | None, bool]:
        """A variable's likely value, and whether that is certain."""
        if variable == "HOME" and variable not in self.found.variables:
            return self.found.home, True
        return self.found.variables.get(variable), False

    def script(self, text: str) -> None:
        self.found.parse(text, self.repeats)

    def spacing(self, start: int, end: int) -> None:
        if start < end and not _SPACING.fullmatch(self.source, start, end):
            self.doubt("it holds a control character or stray text")

    def statement(self, node: Node, trailing: Sequence[Node] = ()) -> None:
        """`trailing` are redirections that the parser hung on a whole list, but that are its last command's."""
        if self.found.depth > DEEPEST or len(self.found.commands) > MOST_COMMANDS:
            return self.doubt(TOO_INVOLVED)
        self.found.depth += 1
        if node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            redirects = [*(child for child in node.children if child != body), *trailing]
            self.statement(body, redirects) if body else self._simple(redirects)
        elif node.type == "test_command" and node.children[0].type == "[[" and not node.has_error:
            self._condition(node)
            self._simple(trailing, has_command=False)
        elif node.child_count == 2 and node.children[1].type == "subshell" and self.text(node.children[0]) == "time":
            self.statement(node.children[1], trailing)
        elif node.child_count > _MOST_WORDS:
            self.doubt(TOO_INVOLVED)
        elif node.type in _SIMPLE or node.type == "variable_assignments":
            self._simple([*_tokens(node), *trailing])
        elif node.type == "variable_assignment":
            self._simple([node, *trailing])
        elif node.type in _GROUPS:
            self._group(node, trailing)
        else:
            self.doubt(f"`{self.text(node)[:40]}` is not understood")
            self.salvage(node)
        self.found.depth -= 1
        return None

    def substitution(self, node: Node) -> None:
        text = self.text(node).lstrip()
        if text[0] != "`":
            if text[1] != "(":
                self.doubt("it has a `$` whose meaning is unclear")
            self._children(node, node.children)
            return
        if re.search(r"[`\\]", text[1:-1]):
            self.doubt("it has nested or adjacent backquotes")
        self.script(text[1:-1])

    def arithmetic(self, node: Node, end: int | None = None) -> None:
        text = self.slice(node.start_byte, end or node.end_byte).strip()
        for inner in _PLAIN_SUBSTITUTION.findall(text):
            self.script(inner)
        plain = _PLAIN_SUBSTITUTION.sub("x", text)
        if not _PLAIN_SUM.fullmatch(plain) or not _is_one_sum(plain):
            self.doubt("it has arithmetic that could run anything")
            self.salvage(node)
        elif not _CONSTANT_SUM.fullmatch(text):
            self.evaluates(text)

    def evaluates(self, expression: str) -> None:
        """bash takes a variable in a sum for an expression, which can run commands: it is judged as `let`."""
        self._add([Word.plain("let"), Word.plain(expression)])

    def salvage(self, node: Node) -> None:
        """Within what is not understood, still find the commands that a deny rule would stop."""
        pending = node.children[::-1]
        while pending and len(self.found.commands) <= MOST_COMMANDS:
            if (child := pending.pop()).type in _STATEMENTS:
                self.statement(child)
            else:
                pending += child.children[::-1]

    def _add(self, words: Sequence[Word], assignments: Sequence[Word] = (), input: Word | None = None) -> None:
        for word in (*assignments, *(words if words and words[0].text in ("export", "declare") else ())):
            if name := variable_of(word):
                self.found.variables[name] = word.text.partition("=")[2]
        if words or assignments:
            self.found.commands.append(Command(words, assignments, input, self.repeats))

    def _group(self, node: Node, trailing: Sequence[Node]) -> None:
        children, repeated = node.children, self.repeats
        self.repeats = repeated or node.type in _LOOPS
        if node.type in ("list", "pipeline", "negated_command"):
            backwards = children[::-1]
            while backwards[-1].type == node.type == "list":  # a long chain nests to the left
                backwards += backwards.pop().children[::-1]
            self._children(node, backwards[::-1], trailing)
            trailing = ()
        elif node.type == "c_style_for_statement":
            self.arithmetic(node, next((child.end_byte for child in children if child.type == "))"), None))
            self.statement(children[-1])
        elif children and children[0].type == "((":
            self.arithmetic(node)
        else:
            self._children(node, children)
        self.repeats = repeated
        self._simple(trailing, has_command=False)

    def _children(self, parent: Node, children: Sequence[Node], trailing: Sequence[Node] = ()) -> None:
        previous: Node | None = None
        for child in children:
            if previous:
                self._boundary(previous, child)
            previous = child
            if child.type in _STATEMENTS or child.type == "ERROR":
                self.statement(child, trailing if child == children[-1] else ())
            elif child.type in _REDIRECTS:
                self._simple([child], has_command=False)
            elif child.type == "variable_name":  # of a `for` loop
                self._add((), [Word.unknown(f"{self.text(child)}=…")])
            elif child.type == "word" and parent.type == "function_definition":
                self._add([Word.plain("function"), read_word([child], self)])
            elif child.is_named and child.type != "comment":
                read_word([child], self)
            elif child.type == "&":
                self.found.backgrounds = True

    def _boundary(self, left: Node, right: Node) -> None:
        """The parser also sees keywords, comments and new statements in the middle of what is one word."""
        self.spacing(left.end_byte, right.start_byte)
        gap = self.source[left.end_byte : right.start_byte].replace(b"\\\n", b"")
        if left.type in _STATEMENTS and right.type in _STATEMENTS and b"\n" not in gap:
            joined = right.type not in ("do_group", "case_item") or self.source[left.end_byte - 1] not in b")}];&"
        else:
            edge = self.source[left.end_byte - 1 : left.end_byte] + self.source[right.start_byte : right.start_byte + 1]
            joined = not gap and not any(character in b";&|()<>\n" for character in edge)
        if joined or (right.type == "comment" and not gap and edge[:1] not in b";&|(\n"):
            self.doubt(_UNCLEAR)

    def _simple(self, nodes: Sequence[Node], has_command: bool = True) -> None:
        """Assignments, words and redirections, in the order written."""
        assignments: list[Word] = []
        words: list[Word] = []
        input = None
        groups = self._touching([token for node in nodes for token in _redirect_tokens(node)])
        for group in groups:
            if _is_operator(group[0]):
                input = self._redirect(group[0].type, groups) or input
            elif not _DESCRIPTOR.match(self.source, group[0].start_byte):
                word = read_word(group, self)
                (assignments if not words and _ASSIGNMENT.match(word.source) else words).append(word)
        if (words and words[0].source in _RESERVED) or ((words or assignments) and not has_command):
            self.doubt(f"`{[*words, *assignments][0].source[:40]}` is not understood there")
        self._add(words, assignments, input)

    def _touching(self, tokens: Sequence[Node]) -> Iterator[list[Node]]:
        """Group the tokens into words, as bash would. An operator stands alone."""
        group: list[Node] = []
        for token in tokens:
            if group and self._apart(group[-1], token):
                yield group
                group = []
            if not group and self.source.startswith(b"#", token.start_byte):
                self.doubt("it is unclear where a comment begins")
                if token.type == "comment":
                    self.repairs[token.start_byte] = b";"
            if token.type == "file_descriptor" and not self.text(token).isdigit():
                self.doubt(_UNCLEAR)
            group.append(token)
        if group:
            yield group

    def _apart(self, left: Node, right: Node) -> bool:
        gap = self.source[left.end_byte : right.start_byte]
        if not gap:
            if _is_operator(left) or left.type == "file_descriptor":
                return True
            if right.type == "file_descriptor" or (_is_operator(right) and self.text(left).endswith("}")):
                self.doubt(_UNCLEAR)  # `a2>f` passes the word a2, and `{a}>f` sets a variable
            return _is_operator(right)
        if not _BLANKS.fullmatch(gap):
            self.doubt(_UNCLEAR)
            if gap.strip(b" \t") == b"-":  # the parser drops a `-` before some redirections
                self.repairs[left.end_byte + gap.index(b"-")] = b"\\"
            elif gap.lstrip(b" \t").startswith(b"\n") and left.type != "comment":  # and the end of a long pipeline
                self.repairs[left.end_byte] = b";"
        return True

    def _redirect(self, operator: str, groups: Iterator[list[Node]]) -> Word | None:
        """Takes its target from `groups`. A here-document or here-string is returned."""
        if operator.endswith("&-"):
            return None
        group = next(groups, None)
        if group is None or _is_operator(group[0]):
            self.doubt("a redirection has no target")
            return None
        target = read_word(group, self)
        if operator == "<<<":
            return target
        if document := self.documents.pop(target.source, None):
            return read_here_text(document.body, self) if document.expands else Word.plain(document.body)
        duplicates = operator in (">&", "<&") and re.fullmatch(r"\d+-?|-", target.source)
        if not duplicates and [node.type for node in group] != ["process_substitution"]:
            self.found.redirects.append(Redirect("edit" if ">" in operator else "read", target))
        return None

    def _condition(self, node: Node) -> None:
        """`[[ ... ]]`, which is judged as the `test` that it resembles."""
        tokens = list(_tokens(node))
        words = []
        for left, right in pairwise(tokens):
            self.spacing(left.end_byte, right.start_byte)
            if right.type == "regex" and not re.search(r"[`'\"<>;&\s]|\$[({\[]", self.text(right)):
                words.append(Word.unknown(self.text(right)))
            else:
                words.append(read_word([right], self) if right.is_named else Word.plain(self.text(right)))
        if tokens[0].end_byte == tokens[1].start_byte or tokens[-2].end_byte == tokens[-1].start_byte:
            self.doubt(_UNCLEAR)
        self._add([Word.plain("[["), *words])


def _tokens(node: Node) -> Iterator[Node]:
    """The children, with the expressions that the parser sees inside `[ ]` flattened again."""
    pending = node.children[::-1]
    while pending:
        if (child := pending.pop()).type.endswith("_expression") and child.type != "brace_expression":
            pending += child.children[::-1]
        else:
            yield child


def _redirect_tokens(node: Node) -> Sequence[Node]:
    return node.children if node.type in ("file_redirect", "herestring_redirect") else (node,)


def _is_operator(node: Node) -> bool:
    return node.type in ("<", ">", ">>", "&>", "&>>", "<&", ">&", ">|", "<&-", ">&-", "<<<")


def _is_one_sum(text: str) -> bool:
    """`((a) && (b))` is two subshells."""
    depth = 0
    for character in text[text.index("((") + 2 : -2]:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            return False
    return depth == 0
