"""What `mosquitto_sub -v` prints: a topic, a space and the payload."""

import re
from collections import Counter
from collections.abc import Iterator

from deciban.errors import InputError, shown
from deciban.protocol.commands import Command
from deciban.protocol.router import Asked, Router
from deciban.protocol.topics import Topics
from deciban.sources.files.formats.text import Text
from deciban.sources.files.input_file import InputFile, Parsed
from deciban.sources.files.messages import batched
from deciban.words import listed

_THROWS = re.compile(r'^([^\s",;]+?)/throws(?:/\S+)? (?!.*"log_odds")', re.MULTILINE)
_MESSAGE = re.compile(r'^[^\s",;{\[#]+/[^\s",;]+ (?:[{\[]|online$|offline$)', re.MULTILINE)


def is_capture(head: str) -> bool:
    start = "\n".join(line for line in head.split("\n", 50)[:50] if not line.startswith("#"))
    return bool(_THROWS.search(start) or _MESSAGE.search(start))


def read_capture(text: Text, infile: InputFile) -> Iterator[Parsed]:
    found = _THROWS.search(text.head)
    prefix = infile.options.prefix or (found[1] if found else "deciban")
    infile.note(
        f"read as a capture of MQTT messages: throws from {prefix}/throws, "
        f"resets from {prefix}/request/reset."
    )
    router, ignored = Router(Topics(prefix)), Counter[str]()

    def commands(topic: str, payload: bytes) -> Iterator[Command | InputError]:
        kind, rest = router.topics.split(topic) or (None, "")
        wanted = kind == "throws" or (kind == "request" and rest in ("reset", "close", "retract"))
        if infile.to_send and (kind, rest) == ("request", "retract"):
            raise infile.error("a capture that takes a throw back cannot be sent. Take both out.")
        try:
            if wanted and (read := router.reader(topic.encode())):
                meant = (
                    each.action() if isinstance(each, Asked) else each for each in read(payload)
                )
                yield from filter(None, meant)
            else:
                ignored[f"{prefix}/{kind}" if kind else topic.partition("/")[0]] += 1
        except InputError as error:
            yield error

    lines = (
        (line, each) for line, topic, data in _messages(text) for each in commands(topic, data)
    )
    yield from batched(lines, infile)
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
