import pytest
from hypothesis import given
from hypothesis import strategies as st

from deciban.bus.inbox import Message, Splitter
from deciban.bus.quirks import Quirks
from deciban.protocol.topics import Topics, without_overlap
from deciban.sources.mqtt.redelivery import Redeliveries
from deciban.storage.session import Session

# Laid out by hand from the MQTT 3.1.1 standard, sections 2.2, 3.2, 3.3 and 3.13.
CONNACK, PINGRESP = bytes.fromhex("20020100"), bytes.fromhex("d000")
STREAM = b"".join(
    [
        CONNACK,
        b"\x32\x08\x00\x03a/b\x00\x0a6",
        PINGRESP,
        b"\x31\x03\x00\x01c",
        b"\x3a\xc1\x02\x00\x01d\xff\xff" + b"x" * 316,
    ]
)


@given(st.lists(st.integers(0, len(STREAM))).map(sorted))
def test_packets_come_out_whole_wherever_the_stream_is_cut(cuts):
    splitter = Splitter(v5=False)
    pieces = [STREAM[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [message for piece in pieces for message in splitter.feed(piece)] == [
        Message(b"a/b", b"6", 10),
        Message(b"c", b"", retained=True),
        Message(b"d", b"x" * 316, 65535, resent=True),
    ]
    assert splitter.others == CONNACK + PINGRESP


@given(st.lists(st.integers(0, 200)).map(sorted))
def test_the_properties_of_mqtt_5_are_no_part_of_the_payload(cuts):
    # From the MQTT 5 standard, section 3.3.2.3: none, a content type of 127 bytes, and a format.
    stream = b"\x32\x07\x00\x01a\x00\x01\x006"
    stream += b"\x32\x8a\x01\x00\x01b\x00\x02\x82\x01\x03\x00\x7f" + b"t" * 127 + b"5"
    stream += b"\x30\x06\x00\x01c\x02\x01\x01"
    splitter = Splitter(v5=True)
    pieces = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [message for piece in pieces for message in splitter.feed(piece)] == [
        Message(b"a", b"6", 1),
        Message(b"b", b"5", 2),
        Message(b"c", b""),
    ]


def test_an_oversized_payload_is_passed_over():
    stream = b"\x32\x80\x80\x80\x01\x00\x01a\x00\x01" + b"y" * (2**21 - 5) + b"\x30\x04\x00\x01b6"
    splitter = Splitter(v5=False)
    found = [m for at in range(0, len(stream), 999) for m in splitter.feed(stream[at : at + 999])]
    assert found == [Message(b"a", b"y" * 200, 1, oversized=True), Message(b"b", b"6")]


def test_any_id_makes_one_plain_topic_level():
    assert Topics("p")("decisions", "a/+#\0é%") == "p/decisions/a%2F%2B%23%00%C3%A9%25"


@pytest.mark.parametrize(
    ("filters", "apart"),
    [
        (["a/b", "a/c", "a/b/c"], ["a/b", "a/c", "a/b/c"]),
        (["a/+/c", "a/b/+"], ["a/+/+"]),
        (["a", "b", "a/#", "b"], ["a/#", "b"]),
        (["a/b", "c/b", "+/b"], ["+/b"]),
    ],
)
def test_no_topic_matches_two_subscriptions(filters, apart):
    assert without_overlap(filters) == apart


def remembering(*packets):
    return Redeliveries(packets, Session.new(), Quirks())


@pytest.mark.parametrize(
    ("message", "seen"),
    [
        (Message(b"t", b"6", 7, resent=True), True),
        (Message(b"t", b"6", 7), False),
        (Message(b"t", b"5", 7, resent=True), False),
        (Message(b"t", b"6", 8, resent=True), False),
    ],
)
def test_a_redelivery_needs_the_flag_the_id_and_the_payload(message, seen):
    committed = remembering().number([Message(b"t", b"6", 7)])
    remembering(committed).number([message])
    assert (message.resent, message.serial) == (seen, 1 if seen else 2)


def test_a_packet_id_that_has_wrapped_around_is_a_new_message():
    redeliveries = remembering()
    redeliveries.number([Message(b"t", b"6", packet_id) for packet_id in range(1, 65_536)])
    assert redeliveries.number([Message(b"t", b"6", 1, resent=True)]).ids == [1]
