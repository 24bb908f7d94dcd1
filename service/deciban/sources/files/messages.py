"""Messages in a file, with the meaning that they have on the bus: as JSON, or as `mosquitto_sub -v`
prints them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from deciban.errors import InputError, shown
from deciban.protocol.commands import Command
from deciban.protocol.parser import parse_one
from deciban.protocol.router import Asked, Router
from deciban.protocol.topics import Topics
from deciban.sources.files.formats.content import Text
from deciban.sources.files.input_file import Found, InputFile, Parsed, Record
from deciban.words import listed

BATCH = 10_000
_THROWS = re.compile(r'^([^\s",;]+?)/throws(?:/\S+)? (?!.*"log_odds")', re.MULTILINE)
_MESSAGE = re.compile(r'^[^\s",;{\[#]+/[^\s",;]+ (?:[{\[]|online$|offline$)', re.MULTILINE)
Meant = Iterator[tuple[int, Command | InputError]]


def read_messages(records: Iterable[Record], infile: InputFile, die: str | None) -> Found:
    def meant() -> Meant:
        for line, value in records:
            try:
                if isinstance(value, InputError):
                    raise value
                is_named = isinstance(value, dict) and "die" in value
                yield from ((line, each) for each in parse_one(value, None if is_named else die))
            except InputError as error:
                yield line, error

    return _batched(meant(), infile)


def is_capture(head: str) -> bool:
    start = "\n".join(line for line in head.split("\n", 50)[:50] if not line.startswith("#"))
    return bool(_THROWS.search(start) or _MESSAGE.search(start))


def read_capture(text: Text, infile: InputFile) -> Found:
    found = _THROWS.search(text.head)
    prefix = infile.options.prefix or (found[1] if found else "deciban")
    infile.note(
        f"read as a capture of MQTT messages: throws from {prefix}/throws, "
        f"resets from {prefix}/request/reset."
    )
    router, ignored = Router(Topics(prefix)), Counter[str]()

    def meant() -> Meant:
        for line, message in _captured(text):
            topic, _, payload = "".join(message).strip().partition(" ")
            kind, rest = router.topics.split(topic) or (None, "")
            verb = rest if kind == "request" else None
            if infile.to_send and verb == "retract":
                raise InputError("a capture that takes a throw back cannot be sent. Take both out.")
            is_wanted = kind == "throws" or verb in ("reset", "close", "retract")
            try:
                if not (is_wanted and (read := router.reader(topic.encode()))):
                    ignored[f"{prefix}/{kind}" if kind else topic.partition("/")[0]] += 1
                    continue
                for each in read(payload.encode()):
                    if command := each.action() if isinstance(each, Asked) else each:
                        yield line, command
            except InputError as error:
                yield line, error

    yield from _batched(meant(), infile)
    if topics := listed(f"{count:,} under {shown(topic)}" for topic, count in ignored.items()):
        infile.note(f"ignored messages that are not throws: {topics}. See --prefix.")


def _captured(text: Text) -> Iterator[tuple[int, list[str]]]:
    """Each message's first line, and its lines: indented JSON goes on over several."""
    start, parts = 0, list[str]()
    for line, content in text.lines():
        if parts and content.startswith((" ", "\t", "}", "]")):
            parts.append(content)
        elif content.strip() and not content.startswith("#"):
            if parts:
                yield start, parts
            start, parts = line, [content]
    if parts:
        yield start, parts


def _batched(meant: Meant, infile: InputFile) -> Found:
    commands, lines = list[Command](), list[int]()
    for line, command in meant:
        if len(commands) >= BATCH or isinstance(command, InputError):
            yield Parsed(commands, lines)  # An earlier line may be wrong too.
            commands, lines = [], []
        if isinstance(command, InputError):
            infile.refuse(line, command)
        else:
            commands.append(command)
            lines.append(line)
    yield Parsed(commands, lines)
