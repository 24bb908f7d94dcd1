"""Tables made of other tables: some of their rows, their labels in every row, or all their arms
one under another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from deciban.errors import InputError, shown
from deciban.inference.labels import Labels
from deciban.sources.files.cells import KnownFaces, Row, is_number, plain
from deciban.sources.files.formats.rows import Chunk, Numbered, Table, chunked
from deciban.sources.files.layouts.names import Hint, Role, key, place_of, role_of

_DITTOS = ('"', "''", "\N{DITTO MARK}", "ditto")
_PERIODS = ("time", "date", "hour", "day", "week", "month", "period")


def chosen(header: Row, chunks: Iterable[Chunk], where: Iterable[str]) -> Iterator[Chunk]:
    """The rows that pass `--where`. Several values of one column are alternatives."""
    values: defaultdict[tuple[int, bool], set[str]] = defaultdict(set)
    for condition in where:
        name, equals, value = condition.partition("=")
        if not (name and equals):
            raise InputError(f"--where is {shown(condition)}; give COLUMN=VALUE or COLUMN!=VALUE.")
        place = place_of("--where", name.removesuffix("!"), header, len(header) or 20_000)
        values[place, not name.endswith("!")].add(plain(value))

    def passes(row: Row) -> bool:
        return all(
            (plain(row[place] if place < len(row) else "") in own) == is_wanted
            for (place, is_wanted), own in values.items()
        )

    return chunked(each for chunk in chunks for each in chunk.rows if passes(each[1]))


def labels_written_once(header: Row, rows: Sequence[Row], faces: KnownFaces) -> list[int]:
    """The places of the columns that name a group of rows only in its first, as people write
    them, and as merged cells are saved."""
    places, groups = list[int](), [0] * len(rows)
    for place, name in enumerate(header[:4]):
        cells = [_label(row[place]) if place < len(row) else "" for row in rows]
        labels = [(group, cell) for group, cell in zip(groups, cells, strict=True) if cell]
        is_sparse = len(cells) > 3 and 2 * len(labels) <= len(cells)
        is_once = is_sparse and len(set(labels)) == len(labels)
        if not (is_once and cells[0]) or Hint.ANNOTATION.fits(name):
            continue
        are_words = not any(is_number(cell) or faces.are_in(cell) for _, cell in labels)
        is_named = Hint.MACHINE.fits(name) or Hint.ARM.fits(name) or key(name) in _PERIODS
        if is_named or (are_words and (place == len(places) or role_of(name) is Role.DIE)):
            places.append(place)
            groups = list(accumulate(1 if cell else 0 for cell in cells))
    return places


def filled_down(chunks: Iterable[Chunk], places: Sequence[int]) -> Iterator[Chunk]:
    def rows() -> Iterator[Numbered]:
        above = dict.fromkeys(places, "")
        for line, row in (each for chunk in chunks for each in chunk.rows):
            cells = [*row, *[""] * (places[-1] + 1 - len(row))]
            for place in places:
                cells[place] = above[place] = _label(cells[place]) or above[place]
            yield line, cells

    return chunked(rows())


def _label(cell: str) -> str:
    return "" if cell.strip().casefold() in _DITTOS else cell.strip()


def stacked(parts: Iterable[tuple[str, Row | None, Iterable[Chunk]]]) -> Table:
    """From each arm's name, header and rows. The arm is the first column."""

    def rows() -> Iterator[Numbered]:
        first: list[str] | None = None
        for arm, header, chunks in parts:
            names = [key(name) for name in header or ()]
            for line, row in (each for chunk in chunks for each in chunk.rows):
                if first is None:
                    first = names
                    yield 0, ["arm", *(header or [""] * len(row))]
                if names == first or len(first) == len(names) == 1:
                    yield line, [arm, *row]
                elif sorted(names) == sorted(first):
                    cells = dict(zip(names, row, strict=False))
                    yield line, [arm, *(cells.get(name, "") for name in first)]
                else:
                    raise InputError(f"{arm} has other columns than the first. Name them alike.")

    return Table("a table for each arm", chunked(rows()), headed=True)


def by_arm(
    header: Row, chunks: Iterable[Chunk], arms: Labels
) -> tuple[Row, Iterator[Chunk]] | None:
    """If every arm has like columns, such as `canary_errors`: with a row for each arm."""
    places: dict[str, dict[str, int]] = {}
    for arm in arms.names:
        rests = [f" {key(name)} ".replace(f" {key(arm)} ", " ", 1).strip() for name in header]
        places[arm] = {
            rest: at for at, rest in enumerate(rests) if rest and rest != key(header[at])
        }
    names = [name for name in places[arms.names[0]] if all(name in e for e in places.values())]
    own = [at for each in places.values() for at in each.values()]
    others = {role_of(name) for each in places.values() for name in each if name not in names}
    if not names or len(set(own)) < len(own) or others - {Role.DERIVED}:
        return None

    def is_shared(name: str) -> bool:
        """A column of both arms together, such as `total_requests`, is of neither."""
        is_alike = not set(key(name).split()).isdisjoint(" ".join(names).split())
        return role_of(name) is Role.TIME or not (is_alike or Hint.OUT_OF.fits(name))

    def rows() -> Iterator[Numbered]:
        for line, row in (each for chunk in chunks for each in chunk.rows if each[1] != header):
            cells = [*row, *[""] * len(header)]
            for arm in arms.names:
                of_arm = [cells[places[arm][name]] for name in names]
                if any(map(str.strip, of_arm)):
                    yield line, [arm, *(cells[at] for at in shared), *of_arm, *row[len(header) :]]

    shared = [at for at, name in enumerate(header) if at not in own and is_shared(name)]
    return ["arm", *(header[at] for at in shared), *names], chunked(rows())
