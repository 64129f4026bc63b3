"""The ways in which servers answer. Each is a few bytes from a loopback socket."""

import asyncio

import pytest

from ledger.models.errors import BadInput, Unavailable
from ledger.runtime.inference import NotAnswered, Server
from ledger.runtime.retry import Transient

STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"


def streamed(answer, step=1000):
    """The request's first line, and the chunks that are read from an answer which comes `step` bytes at a time."""
    asked = []

    async def serve(reader, writer):
        asked.append((await reader.readuntil(b"{}")).splitlines()[0].decode())
        for start in range(0, len(answer), step):
            writer.write(answer[start : start + step])
            await asyncio.sleep(0)
        writer.close()

    async def ask():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
            server = Server(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1?api-version=1", "")
            try:
                return [chunk async for chunk in server.stream("/chat/completions", {}, {})]
            finally:
                await server.close()

    chunks = asyncio.run(ask())
    return asked[0], chunks


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_events_are_read_however_they_are_cut(step, newline):
    events = ': alive\n\nevent: x\ndata: {"a":\ndata: "é"}\n\ndata:{"b":2}\n\n\ndata: [DONE]\n\n'.encode()
    request, chunks = streamed(STREAM + events.replace(b"\n", newline), step)
    assert (request, chunks) == ("POST /v1/chat/completions?api-version=1 HTTP/1.1", [{"a": "é"}, {"b": 2}])


def test_a_server_that_does_not_stream_gives_one_chunk():
    assert streamed(STREAM.replace(b"text/event-stream", b"application/json") + b'{"a":1}')[1] == [{"a": 1}]


@pytest.mark.parametrize(
    ("answer", "kind", "reason"),
    [
        (b"", NotAnswered, "broke"),
        (b"no HTTP\r\n\r\n", NotAnswered, "broke"),
        (STREAM + b'data: {"error": {"message": "No memory."}}\n\n', NotAnswered, "midway. No memory."),
        (STREAM + b"data: <html>\n\n", NotAnswered, "not JSON"),
        (STREAM + b":" * 2000, NotAnswered, "longer than 1,500 bytes"),
        (STREAM.replace(b"200", b"502") + b"Bad\x1b gateway", Transient, "502. Bad"),
        (STREAM.replace(b"200 OK", b"307 Moved\r\nLocation: /elsewhere"), Unavailable, "307"),
    ],
)
def test_each_failure_is_told_from_the_others(answer, kind, reason, monkeypatch):
    monkeypatch.setattr("ledger.runtime.inference.MAX_REPLY_BYTES", 1500)
    with pytest.raises(Unavailable, match=reason) as caught:
        streamed(answer)
    assert caught.type is kind and str(caught.value).isprintable()


def test_a_key_that_cannot_be_sent_is_refused_without_being_shown():
    with pytest.raises(BadInput, match=r"^LEDGER_INFERENCE_KEY holds a character that no key has\.$"):
        Server("http://127.0.0.1/v1", "two\nlines")
