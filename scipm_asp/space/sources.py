"""Reads ASP text into statements, and turns what clingo says of it into errors at the user's own lines."""

import re
from collections.abc import Sequence
from pathlib import Path

from clingo import ast

from scipm_asp.errors import InputError, Location
from scipm_asp.files import read_text
from scipm_asp.library.types import Rules

MAX_FILE_BYTES = 1_000_000

# Clingo reads files for #include while it parses, and a stray non-ASCII letter in its message kills Python.
_UNSAFE = re.compile(r"[^\t\n\r -~]|#(?=include|script)")
_MESSAGE = re.compile(r"<string>:(\d+):(\d+)[-:\d]*: (?:error|info|warning|note): ")


def read_encodings(folder: Path) -> tuple[Rules, ...]:
    """The .lp files of a folder, by name."""
    if not (paths := sorted(folder.glob("[!.]*.lp"))):
        mend = "Make a folder to edit with: scipm-asp init encodings DIR"
        raise InputError("there are no .lp files in this folder", Location(str(folder)), mend)
    return tuple(Rules(read_text(path, MAX_FILE_BYTES), Location(str(path), 1)) for path in paths)


class Sources:
    """Several texts under one numbering of lines, because clingo calls every text that it parses `<string>`."""

    def __init__(self, texts: Sequence[Rules]) -> None:
        self.texts = texts
        self.starts = [0]
        for text in texts:
            self.starts.append(self.starts[-1] + text.text.count("\n") + 2)

    def where(self, line: int) -> Location:
        """The user's file and line for a line of the joint numbering."""
        index = max(index for index, start in enumerate(self.starts[:-1]) if start < line)
        text = self.texts[index]
        within = min(line - self.starts[index] - 1, text.text.rstrip().count("\n"))
        return Location(text.where.file, (text.where.line or 1) + within)

    def error(self, message: str, mend: str = "") -> InputError:
        """One of clingo's messages, located."""
        place = _MESSAGE.match(message)
        cause = " ".join(_MESSAGE.sub("", message).split())
        if cause.startswith("unsafe variables"):
            cause = "no positive literal gives a value to " + ", ".join(re.findall(r"'(\S+)' is unsafe", cause))
            mend = 'Bind each variable, as with entity(P, prey), or write _ for any. Quote an entity: "NO3".'
        return InputError(cause, self.where(int(place[1])) if place else None, mend)

    def parse(self, index: int) -> list[ast.AST]:
        """The statements of one text. A first pass hides what is unsafe behind a character that clingo rejects."""
        text = "\n" * self.starts[index] + self.texts[index].text + "\n"
        if _UNSAFE.search(text):
            self._statements(_UNSAFE.sub("`", text), text)
        return self._statements(text.replace("\0", " "), text)

    def _statements(self, text: str, original: str) -> list[ast.AST]:
        statements: list[ast.AST] = []
        messages: list[str] = []
        try:
            ast.parse_string(text, statements.append, logger=lambda _, message: messages.append(message))
        except RuntimeError as error:
            raise self._syntax_error(messages[0] if messages else str(error), original) from None
        return statements

    def _syntax_error(self, message: str, text: str) -> InputError:
        place = _MESSAGE.match(message)
        if not place or "unexpected `" not in message:
            return self.error(message, "Check that each rule ends with a full stop, and that its brackets close.")
        line, where = int(place[1]), self.where(int(place[1]))
        rest = text.split("\n")[line - 1][int(place[2]) - 1 :]
        if rest.startswith("#script"):
            return InputError("#script is refused: rules may not run code", where, "Write it as plain ASP rules.")
        if rest.startswith("#include"):
            mend = "Pass that file with --rules, or put it in the encodings folder."
            return InputError("#include is refused: a run must hold all of its rules", where, mend)
        mend = 'Put a name with such letters in plain double quotes: "cténophore".'
        return InputError(f"the character {rest[:1]!r} can stand only in a string or a comment", where, mend)
