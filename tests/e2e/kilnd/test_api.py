"""The gRPC API, through a Python client generated from the proto files."""

import queue

import grpc
import pytest

from support.api import digest
from support.daemon import Daemon, has_ended
from support.modules import ENDLESS, SMALL
from support.tools import CASES, wait_for

Code = grpc.StatusCode


@pytest.fixture
def channel(daemon):
    with grpc.insecure_channel(daemon.address) as opened:
        yield opened


@pytest.fixture
def compiler(api, channel):
    return api.CompilerStub(channel)


def failure(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    return caught.value


def test_compile(api, compiler, kiln):
    reply = compiler.Compile(api.CompileRequest(inputs=[{"data": SMALL.read_bytes()}]))
    assert reply.outcome == api.CompileResponse.COMPILED
    assert reply.outputs[0].data == kiln.compile(SMALL)
    assert (
        reply.compiler_identity
        == compiler.GetCapabilities(api.GetCapabilitiesRequest()).compiler_identity
        != ""
    )


def test_a_stream_fits_grpcs_default_message_size(api, compiler, kiln):
    module = CASES / "bad-input/large-reply.ll"
    data = module.read_bytes()
    outgoing = queue.Queue()
    outgoing.put(
        api.CompileStreamRequest(
            request={"inputs": [{"name": str(module), "digest": digest(data)}], "no_cache": True}
        )
    )
    incoming = compiler.CompileStream(iter(outgoing.get, None))
    assert list(next(incoming).upload.inputs) == [0]
    for part in (data[:100], data[100:]):
        outgoing.put(api.CompileStreamRequest(chunk={"input": 0, "data": part}))
    outgoing.put(None)
    messages = list(incoming)
    assert [api.Phase.Name(m.phase) for m in messages if m.HasField("phase")] == [
        "QUEUE",
        "PARSE",
        "VERIFY",
        "OPTIMIZE",
        "CODEGEN",
        "MEASURE",
    ]
    reply = api.CompileResponse.FromString(b"".join(m.response_chunk for m in messages))
    assert len(reply.outputs[0].data) > 5 << 20 and reply.outputs[0].data == kiln.compile(module)


@pytest.mark.parametrize(
    "chunks, says",
    [
        ([], "ended early"),
        ([(0, b"abd")], "do not match"),
        ([(0, b"abcd")], "do not match"),
        ([(1, b"abc")], "unexpected message"),
    ],
)
def test_a_bad_upload_is_refused(api, compiler, chunks, says):
    messages = [api.CompileStreamRequest(request={"inputs": [{"digest": digest(b"abc")}]})]
    messages += [api.CompileStreamRequest(chunk={"input": i, "data": d}) for i, d in chunks]
    error = failure(list, compiler.CompileStream(iter(messages)))
    assert error.code() == Code.INVALID_ARGUMENT and says in error.details()


@pytest.mark.parametrize(
    "fields, code, says",
    [
        ({}, Code.INVALID_ARGUMENT, "exactly one"),
        ({"inputs": [{"data": b";"}, {"data": b";"}]}, Code.INVALID_ARGUMENT, "exactly one"),
        ({"inputs": [{"name": "a"}]}, Code.INVALID_ARGUMENT, "neither data nor a digest"),
        ({"inputs": [{"digest": digest(b"unsent")}]}, Code.FAILED_PRECONDITION, "send its bytes"),
        (
            {"inputs": [{"data": b";", "digest": digest(b":")}]},
            Code.INVALID_ARGUMENT,
            "do not match",
        ),
        (
            {"inputs": [{"digest": {"hash": b"x", "size_bytes": 1}}]},
            Code.INVALID_ARGUMENT,
            "SHA256",
        ),
        ({"inputs": [{"data": b";"}], "emit": 99}, Code.INVALID_ARGUMENT, "emit has the value 99"),
        (
            {"inputs": [{"data": SMALL.read_bytes()}], "target": {"cpu": "x"}},
            Code.INVALID_ARGUMENT,
            "not a CPU",
        ),
        ({"inputs": [{"data": b";" * (17 << 20)}]}, Code.RESOURCE_EXHAUSTED, "larger than max"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_gets_its_status(api, compiler, fields, code, says):
    error = failure(compiler.Compile, api.CompileRequest(**fields))
    assert error.code() == code and says in error.details()


def test_an_unknown_field_is_refused_at_any_depth(api, compiler):
    for part in (lambda r: r, lambda r: r.codegen, lambda r: r.inputs[0]):
        request = api.CompileRequest(inputs=[{"data": SMALL.read_bytes()}])
        part(request).MergeFromString(b"\xc0\x3e\x01")
        error = failure(compiler.Compile, request)
        assert error.code() == Code.INVALID_ARGUMENT and "has field 1000" in error.details()


def test_another_compilers_identity_has_its_own_reason(api, compiler):
    request = api.CompileRequest(inputs=[{"data": SMALL.read_bytes()}])
    request.required_compiler_identity = compiler.Compile(request).compiler_identity
    assert compiler.Compile(request).outcome == api.CompileResponse.COMPILED
    request.required_compiler_identity = "another"
    error = failure(compiler.Compile, request)
    assert error.code() == Code.ABORTED
    assert ("kiln-reason", "compiler-identity") in error.trailing_metadata()


def test_a_full_queue_has_its_reason_and_a_cancel_stops_the_job(api):
    with Daemon("--workers=1", "--queue-jobs=0") as daemon:
        compiler = api.CompilerStub(grpc.insecure_channel(daemon.address))
        endless = compiler.Compile.future(
            api.CompileRequest(inputs=[{"data": ENDLESS[0].read_bytes()}], target={"cpu": "gfx90a"})
        )
        [job] = daemon.busy_workers()
        error = failure(compiler.Compile, api.CompileRequest(inputs=[{"data": b";"}]))
        assert error.code() == Code.UNAVAILABLE
        assert ("kiln-reason", "queue-full") in error.trailing_metadata()
        endless.cancel()
        wait_for(lambda: has_ended(job), "the job to be stopped")


def test_a_caller_that_asks_by_digest_uploads_only_on_a_miss(api, compiler):
    data = SMALL.read_bytes() + b"; asked for by digest"
    asking = api.CompileRequest(
        inputs=[{"data": b";", "role": "LIBRARY"}, {"digest": digest(data)}]
    )
    assert ("kiln-missing-inputs", "1") in failure(compiler.Compile, asking).trailing_metadata()
    miss = compiler.Compile(api.CompileRequest(inputs=[asking.inputs[0], {"data": data}]))
    hit = compiler.Compile(asking)
    assert hit.cache_hit and hit.outputs == miss.outputs
    assert (
        list(
            next(
                compiler.CompileStream(iter([api.CompileStreamRequest(request=asking)]))
            ).upload.inputs
        )
        == []
    )


def test_a_stalled_upload_gives_its_place_back(api):
    with Daemon("--queue-bytes=1MiB", "--stall-timeout=0.5s") as daemon:
        outgoing = queue.Queue()
        outgoing.put(
            api.CompileStreamRequest(request={"inputs": [{"digest": digest(bytes(2 << 20))}]})
        )
        stalled = api.CompilerStub(grpc.insecure_channel(daemon.address)).CompileStream(
            iter(outgoing.get, None)
        )
        assert list(next(stalled).upload.inputs) == [0]
        assert daemon.kiln.reply(SMALL)["outcome"] == "COMPILED"
        assert failure(next, stalled).code() == Code.CANCELLED
        outgoing.put(None)


# Debian has no Python package for these two services, and their messages are a few bytes.
def test_health(channel):
    check = channel.unary_unary("/grpc.health.v1.Health/Check")
    serving = b"\x08\x01"
    assert check(b"") == check(b"\x0a\x10kiln.v1.Compiler") == serving


def test_reflection(channel):
    ask = channel.stream_stream("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
    list_services, describe = b"\x3a\x00", b"\x22\x10kiln.v1.Compiler"
    services, description = ask(iter([list_services, describe]))
    assert b"kiln.v1.Compiler" in services and b"kiln.v1.Admin" in services
    assert b"CompileStream" in description and b"required_compiler_identity" in description
