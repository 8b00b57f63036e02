"""Rewrites a C file so that it holds all of its mutants, each behind a switch of switch.h.

The mutants are: a condition that is always true or always false, a statement that is dropped, a
comparison that answers otherwise for equal sides, a loop that ends one turn early, and a "+ 1" or
"- 1" that is lost. It reads tokens, and relies on the layout that clang-format gives a function.
"""
import collections
import re

TOKEN = re.compile(r"""((?:\s|/\*.*?\*/|^\#(?:\\\n|[^\n])*)*)
                       ("(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\w+|->|\+\+|--|&&|\|\||<<=?|>>=?
                        |[-+*/%&|^<>=!]=|.|\Z)""", re.S | re.M | re.X)
ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
OTHER_BOUND = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
# Statements and functions that hold no rule. Leaks and short arrays are for the sanitizers to find.
LEFT_ALONE = re.compile(r"static|_Static_assert|assert|lg_log|(\w+_)?free|lg_blob_release|LG_GROW")
BOTH = ("true", "false")

Mutant = collections.namedtuple("Mutant", "number name path line")


class Rewriter:
    """A range of tokens is given as its first index and the index after its last."""

    def __init__(self, path, mutants):
        self.path, self.mutants = path, mutants
        self.gaps, self.tokens = zip(*TOKEN.findall(path.read_text()))
        self.output = list(self.tokens)
        self.before, self.after = [""] * len(self.tokens), [""] * len(self.tokens)
        self.names = collections.Counter()
        self.function = None
        self.partner, opened = {}, []
        for i, token in enumerate(self.tokens):
            if token in ("(", "[", "{"):
                opened.append(i)
            elif token in (")", "]", "}"):
                self.partner[i] = opened.pop()
                self.partner[self.partner[i]] = i

    def rewrite(self):
        for i in self.find(0, len(self.tokens), {"{"}):
            if self.tokens[i - 1] == ")" and self.gaps[i] == "\n":
                self.function = self.tokens[self.partner[i - 1] - 1]
                if not LEFT_ALONE.fullmatch(self.function):
                    self.statement(i)
        pieces = zip(self.gaps, self.before, self.output, self.after)
        return f'#line 1 "{self.path}"\n' + "".join(map("".join, pieces))

    def find(self, start, end, wanted):
        """Where the wanted tokens stand, outside brackets."""
        while start < end:
            if self.tokens[start] in wanted:
                yield start
            start = max(start, self.partner.get(start, 0)) + 1

    def split(self, start, end, separator):
        cuts = list(self.find(start, end, {separator}))
        return list(zip([start] + [cut + 1 for cut in cuts], cuts + [end]))

    def add(self, start, end, change):
        """Names a mutant by function and text, so that it keeps its name when code moves."""
        text = "".join(" " * bool(self.gaps[i]) + self.tokens[i] for i in range(start, end))
        name = f"{self.function}: {text.strip().replace('( ', '(')} => {change}"
        self.names[name] += 1
        if self.names[name] > 1:
            name += f" ({self.names[name]})"
        line = 1 + "".join(self.gaps[:start + 1]).count("\n")
        self.mutants.append(Mutant(len(self.mutants), name, self.path, line))
        return len(self.mutants) - 1

    def wrap(self, start, end, opening, closing):
        """Outer ranges are wrapped first."""
        self.before[start] += opening
        self.after[end - 1] = closing + self.after[end - 1]

    def statement(self, i, may_drop=True):
        """Returns where the next one starts."""
        first, second = self.tokens[i:i + 2]
        if first == "{":
            end, i = self.partner[i], i + 1
            while i < end:
                i = self.statement(i)
            return end + 1
        if first in ("else", "do"):
            return self.statement(i + 1)
        if first == "case" or second == ":":
            return self.tokens.index(":", i) + 1
        if first in ("if", "while", "for", "switch") or re.search("FOR_EACH|foreach", first):
            close = self.partner[i + 1]
            if first in ("if", "while"):
                self.expression(i + 2, close, BOTH if first == "if" else ("false",))
            elif first == "for":
                self.loop_condition(*self.split(i + 2, close, ";")[1])
            # To drop all that an "if" guards is to make its condition false.
            return self.statement(close + 1, may_drop=first != "if")
        end = next(self.find(i, len(self.tokens), {";"}))
        if end > i and not LEFT_ALONE.fullmatch(first):
            self.simple_statement(i, end, may_drop)
        return end + 1

    def simple_statement(self, start, end, may_drop):
        first, second = self.tokens[start:start + 2]
        if first == "return" and second != ";":
            self.expression(start + 1, end)
        elif first != "goto" and first.isidentifier() and (second.isidentifier() or second == "*"):
            for left, right in self.split(start, end, ","):  # a declaration
                self.expression(next(self.find(left, right, {"="}), right) + 1, right)
        else:
            if may_drop and second != "void":
                number = self.add(start, end, "dropped")
                self.wrap(start, end + 1, f"{{ if (!mutant_is({number})) ", " }")
            self.expression(start, end)

    def loop_condition(self, start, end):
        """A count that runs past its end would only read stray memory, so it stops short."""
        for left, right in self.split(start, end, "&&"):
            if self.tokens[left + 1] == "<":
                self.after[left] = f" + mutant_is({self.add(left, right, 'one turn less')})"
                self.expression(left + 2, right)
            else:
                self.expression(left, right, ("true",) if left > start else ("false",))

    def force(self, start, end, values):
        if self.tokens[start:end] not in (("true",), ("false",)):
            for value in values:
                number = self.add(start, end, value)
                self.wrap(start, end, f"mutant_force({number}, {value}, ", ")")

    def expression(self, start, end, values=None):
        """`values` are those to force it to, if it is known to be a condition."""
        def first_of(*wanted):
            return next(self.find(start, end, wanted), None)

        if start >= end:
            return
        if self.tokens[start] == "(" and self.partner[start] == end - 1:
            self.expression(start + 1, end - 1, values)
        elif first_of(","):
            for part in self.split(start, end, ","):
                self.expression(*part)
        elif at := first_of(*ASSIGNMENTS):
            self.force(start, end, values or ())
            self.expression(at + 1, end)
        elif at := first_of("?"):
            colon = first_of(":")
            self.expression(start, at, BOTH)
            self.expression(at + 1, colon, values)
            self.expression(colon + 1, end, values)
        elif at := first_of("||") or first_of("&&"):
            # Each operand is dropped in turn, and the whole is forced the other way.
            neutral, other = BOTH if self.tokens[at] == "&&" else BOTH[::-1]
            self.force(start, end, [other] if other in (values or BOTH) else [])
            for part in self.split(start, end, self.tokens[at]):
                self.expression(*part, (neutral,))
        elif at := first_of("==", "!=") or first_of(*OTHER_BOUND):
            self.force(start, end, values or BOTH)
            if self.tokens[at] in OTHER_BOUND:
                number = self.add(start, end, OTHER_BOUND[self.tokens[at]])
                self.wrap(start, end, f"MUTANT_BOUND({number}, (", "))")
                self.output[at] = f"), {self.tokens[at]}, ("
            self.expression(start, at)
            self.expression(at + 1, end)
        else:
            self.force(start, end, values or ())
            self.operand(start, end)

    def operand(self, start, end):
        for i in self.find(start, end, {"(", "[", "{", "1"}):
            if self.tokens[i] != "1":
                is_type = self.tokens[i - 1] == "sizeof" or self.tokens[self.partner[i] + 1] == "{"
                if not is_type:
                    self.expression(i + 1, self.partner[i])
            elif i > start + 1 and self.tokens[i - 1] in ("+", "-"):
                self.output[i] = f"!mutant_is({self.add(start, i + 1, 'without the 1')})"


def rewrite(path, mutants):
    """Returns the new text, and appends the file's mutants to the list."""
    return Rewriter(path, mutants).rewrite()
