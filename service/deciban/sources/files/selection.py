"""Tables made of other tables: some of their rows, or a table for each arm."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from deciban.errors import InputError, shown
from deciban.sources.files.cells import KnownFaces, Row, folded, is_blank, plain
from deciban.sources.files.formats.rows import Chunk, Numbered, Table, chunked
from deciban.sources.files.input_file import InputFile
from deciban.sources.files.layouts.columns import Role, key, place_of, role_of
from deciban.sources.files.layouts.totals import is_total


def chosen(header: Row | None, chunks: Iterable[Chunk], infile: InputFile) -> Iterator[Chunk]:
    """The rows that pass `--where`. Several values of one column are alternatives."""
    tests = _tests(header or [], infile)
    rows = (each for chunk in chunks for each in chunk.rows)
    return chunked(each for each in rows if all(test(each[1]) for test in tests))


def _tests(header: Row, infile: InputFile) -> list[Callable[[Row], bool]]:
    values: defaultdict[tuple[int, bool], set[str]] = defaultdict(set)
    for condition in infile.options.where:
        name, equals, value = condition.partition("=")
        if not (name and equals):
            raise InputError(f"--where is {shown(condition)}; give COLUMN=VALUE or COLUMN!=VALUE.")
        try:
            place = place_of("--where", name.removesuffix("!"), header, len(header) or 20_000)
        except InputError as error:
            raise infile.error(error) from None
        values[place, not name.endswith("!")].add(_compared(value))

    def test_of(place: int, is_wanted: bool) -> Callable[[Row], bool]:
        own = values[place, is_wanted]
        return lambda row: (_compared(row[place] if place < len(row) else "") in own) == is_wanted

    return [test_of(*each) for each in values]


@lru_cache(maxsize=10_000)
def _compared(cell: str) -> str:
    return folded(plain(cell)).removesuffix(".0")


def stacked(parts: Iterable[tuple[str, Row | None, Iterable[Chunk]]], infile: InputFile) -> Table:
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
                    raise infile.error(
                        f"{arm} has other columns than the first arm. Name them alike."
                    )

    return Table("a table for each arm", chunked(rows()), headed=True)


def columns_by_arm(header: Row, faces: KnownFaces, infile: InputFile) -> dict[str, dict[str, int]]:
    """If every arm has like columns, such as `canary_errors`: their places, by arm and the rest
    of their names."""
    arms, found = faces.models[0].arms, dict[str, dict[str, int]]()
    if not arms or infile.options.arm_column or "arm" in map(key, header):
        return {}
    for arm in arms.names:
        names = [f" {key(name)} ".replace(f" {key(arm)} ", " ", 1).strip() for name in header]
        found[arm] = {name: at for at, name in enumerate(names) if name and name != key(header[at])}
    first, places = found[arms.names[0]], [at for each in found.values() for at in each.values()]
    common = [name for name in first if all(name in each for each in found.values())]
    others = {name for each in found.values() for name in each if name not in common}
    if len(set(places)) < len(places) or any(role_of(each) is not Role.DERIVED for each in others):
        return {}
    return {arm: {name: each[name] for name in common} for arm, each in found.items() if common}


def side_by_side(
    header: Row, chunks: Iterable[Chunk], by_arm: dict[str, dict[str, int]]
) -> tuple[Row, Iterator[Chunk]]:
    """With a row for each arm that has anything in its columns."""
    names = list(next(iter(by_arm.values())))
    own = {place for each in by_arm.values() for place in each.values()}
    # A column of both arms together, such as `total_requests`, is of neither.
    words = {word for name in names for word in name.split()}
    shared = [
        place
        for place, name in enumerate(header)
        if place not in own
        and (role_of(name) is Role.TIME or not (is_total(name) or words & set(key(name).split())))
    ]

    def rows() -> Iterator[Numbered]:
        for line, row in (each for chunk in chunks for each in chunk.rows):
            if row == header:  # Files were joined end to end.
                continue
            cells = [*row, *[""] * len(header)]
            for arm, places in by_arm.items():
                of_arm = [cells[places[name]] for name in names]
                if not is_blank(of_arm):
                    yield line, [arm, *(cells[at] for at in shared), *of_arm, *row[len(header) :]]

    return ["arm", *(header[place] for place in shared), *names], chunked(rows())
