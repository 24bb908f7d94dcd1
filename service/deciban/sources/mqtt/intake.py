"""What a worker subscribes to, and the delivery that a batch of MQTT messages makes."""

from collections.abc import Sequence

from deciban.bus.inbox import Message
from deciban.bus.quirks import Quirks
from deciban.engine.delivery import Delivery
from deciban.errors import InputError
from deciban.protocol.commands import Command
from deciban.protocol.inputs import Input
from deciban.protocol.messages import TOO_LARGE
from deciban.protocol.router import Asked, Router, is_skip
from deciban.protocol.topics import SAMPLE, overlap, without_overlap


class Intake:
    def __init__(self, router: Router) -> None:
        self._router, topics = router, router.topics
        self.wanted = [*router.share, *(each.topic for each in router.inputs)]
        throws, request = f"{topics('throws')}/{SAMPLE}", f"{topics('request')}/{SAMPLE}"
        self.samples = [throws] * any(overlap(each, throws) for each in router.share)
        """Topics on which to try whether the worker can hear."""
        self.samples += [request] * router.requests

    def filters_on(self, quirks: Quirks, markers: str) -> list[str]:
        """What to subscribe to on a broker. From now on its topics are read as it means them."""
        requests = [f"{self._router.topics('request')}/+"] * self._router.requests
        filters = without_overlap([*self.wanted, *requests, markers])
        self._router.dots_split = quirks.splits_at_dots
        if quirks.splits_at_dots and (dotted := [each for each in filters if "." in each]):
            raise InputError(
                f"this broker reads the dot in {dotted[0]} as a slash. Write it as a slash, "
                "or choose a name without a dot."
            )
        if quirks.skips_parent:
            filters += [each.removesuffix("/#") for each in filters if each.endswith("/#")]
        return filters

    def wanted_with(self, inputs: Sequence[Input]) -> list[str]:
        own = self.wanted[: len(self.wanted) - len(self.inputs)]
        return [*own, *(each.topic for each in inputs)]

    def take_inputs(self, inputs: Sequence[Input]) -> None:
        self.wanted = self.wanted_with(inputs)
        self._router.take_inputs(inputs)

    @property
    def inputs(self) -> Sequence[Input]:
        return self._router.inputs

    def tolerate(self, filters: Sequence[str]) -> None:
        """Also take throws that were queued under these filters, without subscribing to them."""
        self._router.share += filters

    def give_up_topics(self) -> None:
        """Subscribe to nothing. What has been queued already is still taken."""
        self.wanted, self.samples, self._router.strays_are_errors = [], [], True

    def read(self, messages: list[Message], *, repeats: bool = False) -> Delivery:
        """Messages that were committed before are left out, unless `repeats`."""
        delivery = Delivery(serial=max([message.serial for message in messages], default=0))
        for message in messages:
            # A retained message is an old event that the broker replays to each new subscription.
            if not message.retained and (repeats or not message.resent):
                try:
                    self._read_one(message, delivery)
                except InputError as error:
                    delivery.refuse(message, error)
        if count := delivery.totals.uncertain:
            delivery.notices.append(
                f"{count:,} throws may have counted twice: after a crash, the broker sent messages "
                "that cannot be told from ones already counted. Give throws a `source` and `seq`."
            )
        return delivery

    def _read_one(self, message: Message, delivery: Delivery) -> None:
        read = self._router.reader(message.topic)
        if read is None:
            return
        if message.oversized:
            raise InputError(TOO_LARGE)
        meaning = read(message.payload)
        if not meaning or is_skip(meaning[0]):  # Those come after any throws.
            delivery.totals.skipped += 1
        for each in meaning:
            if isinstance(each, Command):
                delivery.commands.append(each)
                delivery.origins.append(message)
                if not message.packet_id:
                    delivery.totals.qos0 += each.throws
                elif message.doubtful and each.seq is None:
                    delivery.totals.uncertain += each.throws or each.size
            elif isinstance(each, Asked):
                delivery.ask(message, each)
            else:
                delivery.refuse(message, each)
