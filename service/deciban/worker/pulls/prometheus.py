"""Asks Prometheus for raw samples. Times are in milliseconds, by its own clock."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

import msgspec

from deciban.errors import ServiceError
from deciban.worker.outbound import TIMEOUT, proxy_for

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")

EXCERPT = 200
MOST_BYTES = 2**28
_CAUSES = {
    401: "Check its `token`, or its `username` and `password`.",
    403: "Check its `token`, or its `username` and `password`.",
    404: "Check its `url`.",
    503: "It may be starting.",
}


class Series(msgspec.Struct, gc=False):
    """With the samples of a range, or one value."""

    metric: dict[str, str]
    values: list[tuple[float, str]] = []
    value: tuple[float, str] | None = None


class _Data(msgspec.Struct):
    result: msgspec.Raw


class _Answer(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] = []
    isPartial: bool = False


class Prometheus:
    """Each question raises ServiceError if it gets no whole answer."""

    def __init__(self, session: "aiohttp.ClientSession", url: str, headers: Mapping[str, str]):
        self._session, self._url, self._headers = session, url, headers

    async def now(self) -> int:
        seconds, _ = await self._query("time()", None, tuple[float, str])
        return round(1000 * seconds)

    async def samples(self, selector: str, after: int, until: int) -> list[Series]:
        """Before version 3, those at `after` come too."""
        return await self._query(f"{selector}[{until - after}ms]", until, list[Series])

    async def latest(self, selector: str, after: int, until: int) -> list[Series]:
        query = f"last_over_time({selector}[{until - after}ms])"
        return await self._query(query, until, list[Series])

    async def down(self) -> list[Series]:
        return await self._query("up == 0", None, list[Series])

    async def exists(self, selector: str, at: int) -> bool:
        return bool(await self._query(f"count({selector})", at, list[Series]))

    async def size(self, selector: str, after: int, until: int) -> tuple[int, int]:
        """How many series and samples there are, before any are fetched."""
        each, sizes = f"count_over_time({selector}[{until - after}ms])", []
        for how in ("count", "sum"):
            found = await self._query(f"{how}({each})", until, list[Series])
            sizes.append(int(float(found[0].value[1])) if found and found[0].value else 0)
        return sizes[0], sizes[1]

    async def _query(self, query: str, at: int | None, kind: type[T]) -> T:
        fields = {"query": query} | ({} if at is None else {"time": f"{at / 1000:.3f}"})
        status, body = await self._get(fields)
        try:
            answer = msgspec.json.decode(body, type=_Answer)
            if status == 200 and answer.data and not (answer.warnings or answer.isPartial):
                return msgspec.json.decode(answer.data.result, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            cause = _CAUSES.get(status, "That is not how Prometheus answers. Check its `url`.")
            raise ServiceError(f"{self._url} answered {status}. {cause}") from None
        what = "has only a part of the data" if status == 200 else f"answered {status}"
        reason = self._without_secrets(answer.error or " ".join(answer.warnings))[:EXCERPT]
        raise ServiceError(f"{self._url} {what}: {reason}. {_CAUSES.get(status, '')}".strip())

    async def _get(self, fields: dict[str, str]) -> tuple[int, bytes]:
        import aiohttp

        url, body = f"{self._url}/api/v1/query", bytearray()
        try:
            async with self._session.get(
                url,
                params=fields,
                headers=self._headers,
                allow_redirects=False,
                proxy=proxy_for(url),
            ) as reply:
                async for chunk in reply.content.iter_any():
                    body += chunk
                    if len(body) > MOST_BYTES:
                        raise ServiceError(f"{self._url} gave an answer past the limit of 256 MiB.")
                return reply.status, bytes(body)
        except TimeoutError:
            raise ServiceError(f"{self._url} did not answer in {TIMEOUT:g} s.") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise ServiceError(f"{self._url} cannot be reached ({type(error).__name__}).") from None

    def _without_secrets(self, text: str) -> str:
        """A proxy may quote a header back."""
        for value in filter(None, self._headers.values()):
            text = text.replace(value.rpartition(" ")[2], "...")
        return text
