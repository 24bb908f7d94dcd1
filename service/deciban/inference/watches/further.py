"""The watch of a table in which several faces can go wrong, one after another.

The watch proper follows one fault. While the die is changed, the faces that have not been reported
are judged among themselves, so that one face's fault is not blamed on the others too. Each way in
which one of them could be off keeps a CUSUM, and so does each further fault's recovery.
"""

import math
from collections.abc import Iterator

import numpy as np

from deciban.inference.arrays import Ints, Mask
from deciban.inference.watches.base import (
    LARGEST_STEP,
    RECOVERED,
    Fault,
    Findings,
    Further,
    Turn,
)
from deciban.inference.watches.faces import FaceWatch
from deciban.words import counted, listed, rate


class TableWatch(FaceWatch):
    """For alternatives that each face has for itself."""

    def turns(
        self, record: np.void, die: np.void, further: Further, weight: float
    ) -> Iterator[Turn]:
        was_seeking, face = bool(record["seeks_more"]), self._face_of(record)
        if was_seeking:
            for findings in self._search(face, die, further, weight):
                yield Turn(findings, is_of_the_die=False)
        if record["faulty"] and record["recovery"] < RECOVERED:
            return
        mended = self._recovery(record, die) if was_seeking else {}
        turned = self._turn(record, die)
        if turned and further.faults:
            self._follow(record, die, further.faults[0])
        elif turned:
            record["seeks_more"] = record["faulty"] and len(self._faces) > 2
            further.seen, further.sums = die["seen"].tolist(), b""
            yield Turn(turned, is_of_the_die=True)
            return
        if was_seeking and (other := self._face_of(record)) != face:
            if all(each.face != other for each in further.faults):
                yield Turn({"kind": "changed", **self.change(record, die)}, is_of_the_die=False)
            further.faults = [each for each in further.faults if each.face != other]
            yield Turn(self._partly(mended, other, further), is_of_the_die=False)

    def others(self, further: Further) -> list[str]:
        return [self._told(each.face, each.hits, each.throws)["message"] for each in further.faults]

    def _search(
        self, reported: int, die: np.void, further: Further, weight: float
    ) -> Iterator[Findings]:
        counts, further.seen = die["seen"] - further.seen, die["seen"].tolist()
        is_left = ~np.isin(np.arange(len(counts)), [reported, *(f.face for f in further.faults)])
        for fault in list(further.faults):
            if self._has_recovered(fault, counts, is_left, weight):
                further.faults.remove(fault)
                found = self._told(fault.face, fault.hits_lately, fault.throws_lately)
                found["message"] = f"a face that was off looks right again: {found['message']}"
                yield self._partly(found, reported, further)
        if is_left.sum() < 2 or not self._healthy[is_left].any():
            return

        own = self._ways.own.clip(-LARGEST_STEP, LARGEST_STEP)
        chances = (self._healthy * is_left / self._healthy[is_left].sum())[:, None]
        steps = counts[:, None] * own - counts[is_left].sum() * np.log1p(chances * np.expm1(own))
        # By face and alternative: the CUSUM, and the face's count and the throws since it rose.
        sums = np.frombuffer(further.sums or bytes(3 * own.nbytes)).reshape(3, *own.shape).copy()
        sums[0] += weight * steps
        sums[1] += counts[:, None]
        sums[2] += counts.sum()
        sums *= (sums[0] > 0) & is_left[:, None]
        further.sums = sums.tobytes()
        best = int((sums[0].ravel() * self._favour).argmax())
        evidence, hits, throws = sums.reshape(3, -1)[:, best].tolist()
        if evidence >= math.log(self._threshold):
            further.faults.append(fault := Fault(best // own.shape[1], hits, throws))
            further.sums = b""
            found = self._told(fault.face, hits, throws)
            yield found | {"kind": "changed", "began": int(die["total"] - throws) + 1}

    def _has_recovered(self, fault: Fault, counts: Ints, is_left: Mask, weight: float) -> bool:
        """Against half of the fault's shift, and beside the faces that are not reported."""
        healthy, hits, others = self._healthy[fault.face], counts[fault.face], counts @ is_left
        share = fault.hits / fault.throws
        fair = healthy / max(healthy + self._healthy @ is_left, 1e-300)
        halfway = min(max(fair * (1 + share / healthy) / 2 if healthy else share / 2, 1e-12), 0.999)
        on_hit = math.log(max(fair, 1e-300) / halfway)
        on_other = math.log(max(1 - fair, 1e-300) / (1 - halfway))
        fault.recovery += weight * float(hits * on_hit + others * on_other)
        fault.hits_lately += float(hits)
        fault.throws_lately += float(counts.sum())
        if fault.recovery <= 0:
            fault.hits += fault.hits_lately
            fault.throws += fault.throws_lately
            fault.recovery = fault.hits_lately = fault.throws_lately = 0.0
        return fault.recovery >= math.log(RECOVERED)

    def _follow(self, record: np.void, die: np.void, fault: Fault) -> None:
        """The watch proper takes a further fault over."""
        own = self._ways.own[fault.face]
        has_risen = fault.hits > fault.throws * self._healthy[fault.face]
        record["fault_at"] = record["at"] - fault.throws - fault.throws_lately
        record["fault"][:] = fault.hits + fault.hits_lately
        self._accuse(record, die, fault.face * len(own) + int(((own > 0) == has_risen).argmax()))

    def _partly(self, mended: Findings, reported: int, further: Further) -> Findings:
        still = listed(self._faces[face] for face in (reported, *(f.face for f in further.faults)))
        return mended | {"kind": "recovered", "message": f"{mended['message']}. Still off: {still}"}

    def _told(self, face: int, hits: float, throws: float) -> Findings:
        name, share, expected = self._faces[face], hits / throws, float(self._healthy[face])
        last = counted(int(throws), "throw")
        message = f"{name} came up in {rate(share)} of the last {last}, against {rate(expected)}"
        found = {"message": f"{message} by the model", "face": name, "span": int(throws)}
        return found | {"share": round(share, 6), "expected": round(expected, 6)}

    def _face_of(self, record: np.void) -> int:
        return int(record["culprit"] // self._ways.own.shape[1])
