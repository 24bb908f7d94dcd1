"""Columns that count one face out of a total, or flag it. Only names may say which face."""

import re
from collections.abc import Iterator

from deciban.inference.models.model import Model
from deciban.sources.files.cells import KnownFaces, answer_in
from deciban.sources.files.layouts.columns import Column, Role, key, sounds_counted
from deciban.sources.files.layouts.survey import Survey

_TOTAL = re.compile(
    r"(\w+ )?(total|n|size|visitors|visits|users|sessions|requests?|trials|attempts|inspected"
    r"|tested|checked|tossed|tosses|thrown|throws|flips|impressions|views|pageviews|sent|samples"
    r"|subjects|units|produced|exposed)( \w+)?"
)
_KINDS = (
    re.compile(r"\b(err|fail|defect|reject|5 ?xx|timeout|nonconform|bad|scrap)"),
    re.compile(r"\b(yes|true|conver|click|purchase|sign ?up|order|bought|subscri|retained)"),
    re.compile(r"\b(ok|pass|succe|good)"),
)
"""Words that mean the same, in a column's name and in a face's."""


def is_total(name: str) -> bool:
    return bool(_TOTAL.fullmatch(key(name)))


def parts_of_totals(survey: Survey) -> Iterator[tuple[Column, str, Column]]:
    """Each column that counts a face, with that face and the column of the total."""
    faces = survey.faces
    numbers = [
        each for each in survey.free[:50] if each.could_count and each.role is not Role.DERIVED
    ]
    named = {each: _face_in(each.name, faces) for each in numbers if faces.size == 2}
    for part, face in named.items():
        for total in numbers:
            if face and not named[total] and is_total(total.name) and not total.holds(faces):
                yield part, face, total


def flags_in(survey: Survey) -> dict[Column, str]:
    """Columns such as `success`, of true and false, each with the face that true means."""
    faces = survey.faces
    filled = [each for each in survey.given or survey.rest if each.filled]
    flags = [each for each in filled if None not in map(answer_in, each.distinct)]
    flags = [each for each in flags if not (sounds_counted(each.name) or is_total(each.name))]
    # Where only one face is a yes or a no, a flag holds faces in part.
    thrown = (each.holds_only(faces) if each in flags else each.holds(faces) for each in filled)
    if faces.size != 2 or any(thrown) or (not survey.given and any(parts_of_totals(survey))):
        return {}
    return {each: face for each in flags if (face := _face_in(each.name, faces))}


def _face_in(name: str, faces: KnownFaces) -> str | None:
    model: Model = faces.models[0]
    words, names = key(name).split(), model.faces.names
    if re.search(r"\b(not?|non|without) \w", key(name)) and not _KINDS[0].match("".join(words)):
        return None
    said = {
        faces.place(each)
        for word in words
        if len(word) > 1
        for each in (word, word.removesuffix("s"))
        if each.isalpha()
    }
    if len(said := said - {None}) == 1:
        return names[said.pop() or 0]
    for kind in (each for each in _KINDS if each.search(key(name)) or each.match("".join(words))):
        alike = [face for face in names if kind.search(key(face))]
        if len(alike) == 1:
            return alike[0]
    return None
