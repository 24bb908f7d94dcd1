"""What `mosquitto_sub -v` prints: a topic, a space and the payload."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from deciban.errors import InputError, shown
from deciban.files.input_file import InputFile, listed
from deciban.files.messages import Messages
from deciban.files.text import Text
from deciban.protocol.commands import Command, Reset, checked_name
from deciban.protocol.parsing import decode, parse

_THROWS = re.compile(r'^([^\s",;]+?)/throws(?:/\S+)? (?!.*"log_odds")', re.MULTILINE)
_MESSAGE = re.compile(r'^[^\s",;{\[#]+/[^\s",;]+ (?:[{\[]|online$|offline$)', re.MULTILINE)


def is_capture(head: str) -> bool:
    start = "\n".join(line for line in head.split("\n", 50)[:50] if not line.startswith("#"))
    return bool(_THROWS.search(start) or _MESSAGE.search(start))


def read_capture(text: Text, infile: InputFile) -> None:
    found = _THROWS.search(text.head)
    prefix = infile.options.prefix or (found[1] if found else "deciban")
    infile.note(
        f"read as a capture of MQTT messages: throws from {prefix}/throws, "
        f"resets from {prefix}/request/reset."
    )
    messages, transactions, ignored = Messages(infile), set[tuple[str, str]](), Counter[str]()
    for line, topic, payload in _messages(text):
        commands: Sequence[Command | InputError] = ()
        kind, _, rest = topic.removeprefix(f"{prefix}/").partition("/")
        try:
            if not topic.startswith(f"{prefix}/"):
                ignored[topic.partition("/")[0]] += 1
            elif kind == "throws" and rest != "$sample":  # A worker's test of its hearing.
                die = checked_name("die", unquote(rest)) if rest else None
                commands = parse(decode(payload), die)
            elif (kind, rest) == ("request", "reset"):
                commands = _reset(decode(payload), transactions)
            else:
                ignored[f"{prefix}/{kind}"] += 1
        except InputError as error:
            commands = [error]
        for command in commands:
            messages.add(line, command)
    messages.finish()
    if ignored:
        topics = listed(f"{count:,} under {shown(topic)}" for topic, count in ignored.items())
        infile.note(f"ignored messages that are not throws: {topics}. See --prefix.")


def _messages(text: Text) -> Iterator[tuple[int, str, bytes]]:
    """Each message's line, topic and payload. Indented JSON goes on over several lines."""
    start, parts = 0, list[str]()
    for line, content in text.lines():
        if parts and content.startswith((" ", "\t", "}", "]")):
            parts.append(content)
        elif content.strip() and not content.startswith("#"):
            if parts:
                yield _message(start, parts)
            start, parts = line, [content]
    if parts:
        yield _message(start, parts)


def _message(line: int, parts: list[str]) -> tuple[int, str, bytes]:
    topic, _, payload = "".join(parts).strip().partition(" ")
    return line, topic, payload.encode()


def _reset(request: object, transactions: set[tuple[str, str]]) -> list[Reset]:
    """A reset takes effect once for each die and `transaction`."""
    if not isinstance(request, dict) or not isinstance(request.get("forget", False), bool):
        raise InputError('a reset must look like {"die": "red", "forget": false}.')
    reset = Reset(checked_name("die", request.get("die")), request.get("forget", False))
    if (transaction := request.get("transaction")) is not None:
        if (reset.die, ascii(transaction)) in transactions:
            return []
        transactions.add((reset.die, ascii(transaction)))
    return [reset]
