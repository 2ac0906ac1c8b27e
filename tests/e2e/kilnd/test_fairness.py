"""Who gets the workers and the queue's places, and what an overloaded or hung daemon costs."""

import contextlib
import queue
import re
import signal
import socket
import subprocess

import grpc
import psutil
import pytest

from support.api import digest
from support.daemon import Daemon
from support.farm import client, metrics
from support.launcher import counts
from support.modules import ENDLESS, SMALL, numbered, write
from support.tools import BIN, CASES, RV64GCV, run, wait_for

pytestmark = pytest.mark.slow


class Line:
    """Jobs that wait behind one that has the daemon's only worker."""

    def __init__(self, api, daemon, token="none"):
        self.api, self.daemon = api, daemon
        self.compiler = api.CompilerStub(grpc.insecure_channel(daemon.address))
        self.calls = {}
        self.blocker = self.send(
            "z", ENDLESS[0].read_bytes(), token=token, target={"cpu": "gfx90a"}
        )
        daemon.busy_workers()

    def send(self, name, data, token="none", **fields):
        """The first letter of the name is the user's."""
        headers = {"authorization": f"Bearer {token:-<16}", "kiln-client": name[0]}
        return self.compiler.Compile.future(
            self.api.CompileRequest(inputs=[{"name": name, "data": data}], **fields),
            metadata=[*headers.items(), ("x-request-id", name)],
        )

    def add(self, name, queued, **options):
        """Returns once `queued` jobs wait."""
        data = SMALL.read_bytes() + f"; {name}".encode()
        self.calls[name] = self.send(name, data, **options)
        wait_for(lambda: self.queued() == queued, f"{name} to be queued")

    def queued(self):
        return self.daemon.kiln.status()["queuedJobs"]

    def run(self):
        """The jobs that compiled, in the order in which they had the worker."""
        self.blocker.cancel()
        done = [name for name, call in self.calls.items() if call.exception() is None]

        def logged():
            found = re.findall(r"outcome=compiled .* request_id=(\w+)", self.daemon.log())
            return len(found) == len(done) and found

        return wait_for(logged, "the log")


def test_interactive_jobs_go_first_and_users_take_turns(api):
    with Daemon("--workers=1", "--no-cache") as daemon:
        line = Line(api, daemon)
        for count, name in enumerate(["a1", "a2", "a3", "b1", "b2"], 1):
            line.add(name, count)
        line.add("c1", 6, priority="INTERACTIVE")
        assert line.run() == ["c1", "a1", "b1", "a2", "b2", "a3"]


def test_a_token_gains_nothing_by_claiming_to_be_many_users(api, tmp_path):
    tokens = write(tmp_path, "".join(f"{t:-<16}\n" for t in ("many", "one", "blocker")), "tokens")
    with Daemon("--workers=1", "--no-cache", "--token-file", tokens) as daemon:
        daemon.kiln = client(daemon, KILN_TOKEN_FILE=tokens)
        line = Line(api, daemon, token="blocker")
        for count, name in enumerate(["a1", "b1", "c1", "d1", "d2"], 1):
            line.add(name, count, token="one" if name[0] == "d" else "many")
        assert line.run() == ["a1", "d1", "b1", "d2", "c1"]


def test_two_commands_of_one_user_take_turns(api, tmp_path):
    with Daemon("--workers=1", "--no-cache") as daemon:
        line = Line(api, daemon)
        many = daemon.kiln.start(
            "compile", *[numbered(tmp_path, n) for n in range(4)], "-j4", "-o", tmp_path
        )
        wait_for(lambda: line.queued() == 4, "the first command")
        one = daemon.kiln.start("compile", SMALL, "-o/dev/null")
        wait_for(lambda: line.queued() == 5, "the second command")
        line.blocker.cancel()
        assert many.communicate() == one.communicate() == ("", "")
        wait_for(lambda: daemon.log().count("outcome=compiled") == 5, "the log")
        assert re.findall(r'compiled module="(.*?)"', daemon.log())[1] == str(SMALL)


def test_a_full_queue_has_room_for_an_interactive_job_and_for_another_caller(api):
    with Daemon("--workers=1", "--queue-jobs=4", "--no-cache") as daemon:
        line = Line(api, daemon)
        for count in range(1, 5):
            line.add(f"a{count}", count)
        for name, options, loser in [
            ("a5", {}, "a5"),
            ("a6", {"priority": "INTERACTIVE"}, "a4"),
            ("b1", {}, "a3"),
        ]:
            line.add(name, 4, **options)
            assert ("kiln-reason", "queue-full") in line.calls[loser].trailing_metadata()
        order = line.run()
        assert order[0] == "a6" and sorted(order[1:]) == ["a1", "a2", "b1"]


def test_slow_uploads_do_not_shut_out_another_caller(api):
    opening = api.CompileStreamRequest(request={"inputs": [{"digest": digest(b"abc")}]})
    with Daemon("--workers=1", "--queue-jobs=1", "--stall-timeout=1h") as daemon:
        compiler = api.CompilerStub(grpc.insecure_channel(daemon.address))
        uploads = []
        for outgoing in (queue.Queue(), queue.Queue()):
            outgoing.put(opening)
            uploads.append(compiler.CompileStream(iter(outgoing.get, None)))
            assert list(next(uploads[-1]).upload.inputs) == [0]
        assert daemon.kiln.reply(SMALL, "--timeout=1m")["outcome"] == "COMPILED"
        outgoing.put(api.CompileStreamRequest(chunk={"data": b"a"}))
        assert "gave its place" in uploads[-1].exception().details()


def test_a_follower_needs_no_place_or_upload_and_lends_its_priority(api):
    with Daemon("--workers=1", "--queue-jobs=3") as daemon:
        line = Line(api, daemon)
        for count in range(1, 4):
            line.add(f"a{count}", count)
        data = SMALL.read_bytes() + b"; a3"
        request = {"inputs": [{"digest": digest(data)}], "priority": "INTERACTIVE"}
        follower = line.compiler.CompileStream(iter([api.CompileStreamRequest(request=request)]))
        wait_for(lambda: line.queued() == 4, "the follower")
        line.blocker.cancel()
        upload, *chunks = follower
        reply = api.CompileResponse.FromString(b"".join(c.response_chunk for c in chunks))
        assert list(upload.upload.inputs) == [] and reply.cache_hit
        results = {name: call.result() for name, call in line.calls.items()}
        assert reply.outputs == results["a3"].outputs
        wait_for(lambda: daemon.log().count("outcome=compiled") == 4, "the log")
        order = re.findall(r"outcome=compiled .* request_id=(a\d) ", daemon.log())
        assert order.index("a3") < order.index("a2")


def test_a_job_waits_for_memory_though_a_worker_is_free(tmp_path):
    with Daemon("--workers=2", "--memory=512MiB", "--metrics-listen=127.0.0.1:0") as daemon:
        blocker = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null")
        [job] = daemon.busy_workers()
        job.suspend()
        daemon.kiln.compile(SMALL)
        large = write(tmp_path, SMALL.read_text() + ";" * (12 << 20))
        waiting = daemon.kiln.start("compile", large, "-o/dev/null")
        wait_for(lambda: daemon.kiln.status()["queuedJobs"] == 1, "the large job")
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(1)
        assert metrics(daemon)["kiln_running_jobs"] == 1
        blocker.kill()
        blocker.communicate()
        assert waiting.communicate() == ("", "")


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000", "memory.max": 2 << 30},
        {"cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 100000, "memory.limit_in_bytes": 2 << 30},
    ],
    ids=["version 2", "version 1"],
)
def test_the_defaults_follow_the_cgroup(tmp_path, files):
    # A container's view, in a mount namespace of the daemon's own.
    for controllers in (line.split(":")[1] for line in open("/proc/self/cgroup")):
        (tmp_path / controllers).mkdir(exist_ok=True)
        for name, value in files.items():
            write(tmp_path / controllers, f"{value}\n", name)
    script = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"'
    with Daemon(
        prefix=["unshare", "--mount", "--map-root-user", "sh", "-c", script, tmp_path]
    ) as d:
        limits = {name: int(value) for name, value in d.kiln.status()["limits"].items()}
    assert (limits["workers"], limits["memoryBytes"]) == (1, 2 << 30)
    assert (limits["jobMemoryBytes"], limits["queueBytes"]) == (1536 << 20, 256 << 20)


def connect(stack, daemon):
    """Opens a connection that says nothing."""
    host, port = daemon.address.split(":")
    return stack.enter_context(socket.create_connection((host, int(port))))


def test_connections_are_bounded():
    flags = ["--max-connections=3", "--metrics-listen=127.0.0.1:0"]
    with Daemon(*flags, listen="127.0.0.1:0") as daemon:
        with contextlib.ExitStack() as stack:
            greeted = [connect(stack, daemon).recv(1) != b"" for _ in range(4)]
            assert greeted == [True, True, True, False]
            figures = metrics(daemon)
            assert figures["kiln_connections"] == 3
            assert figures['kiln_refusals_total{reason="connections"}'] == 1
        assert daemon.kiln.reply(SMALL)["outcome"] == "COMPILED"


def test_the_daemon_accepts_again_after_running_out_of_descriptors():
    with Daemon(listen="127.0.0.1:0") as daemon:
        process = psutil.Process(daemon.process.pid)
        process.rlimit(psutil.RLIMIT_NOFILE, (64, 64))
        with contextlib.ExitStack() as stack:
            for _ in range(64):
                connect(stack, daemon)
            wait_for(lambda: "Too many open files" in daemon.log(), "the descriptors to run out")
        assert daemon.kiln.reply(SMALL)["outcome"] == "COMPILED"


def test_an_unread_reply_is_counted_and_then_dropped(api):
    flags = ["--stall-timeout=0.5s", "--metrics-listen=127.0.0.1:0"]
    request = api.CompileRequest(
        inputs=[{"data": (CASES / "bad-input/large-reply.ll").read_bytes()}]
    )
    with Daemon(*flags) as daemon:
        channel = grpc.insecure_channel(daemon.address, [("grpc.http2.bdp_probe", 0)])
        # Called as a stream, the unary RPC's reply stays unread.
        call = channel.stream_stream("/kiln.v1.Compiler/Compile")
        outgoing = queue.Queue()
        outgoing.put(request.SerializeToString())
        unread = call(iter(outgoing.get, None))
        wait_for(lambda: metrics(daemon)["kiln_queue_bytes"] > 5 << 20, "the reply")
        wait_for(lambda: metrics(daemon)["kiln_queue_bytes"] == 0, "the reply to be dropped")
        unread.cancel()
        outgoing.put(None)


def test_a_hit_is_refused_before_it_is_unpacked_and_a_drain_waits_for_its_reader(api):
    flags = ["--queue-bytes=1MiB", "--stall-timeout=1h", "--metrics-listen=127.0.0.1:0"]
    request = api.CompileRequest(
        inputs=[{"data": (CASES / "bad-input/large-reply.ll").read_bytes()}]
    )
    options = [("grpc.http2.bdp_probe", 0), ("grpc.max_receive_message_length", -1)]
    with Daemon(*flags) as daemon, grpc.insecure_channel(daemon.address, options) as channel:
        outgoing = queue.Queue()
        outgoing.put(request.SerializeToString())
        unread = channel.stream_stream("/kiln.v1.Compiler/Compile")(iter(outgoing.get, None))
        wait_for(lambda: metrics(daemon)["kiln_queue_bytes"] > 5 << 20, "the reply")
        error = api.CompilerStub(channel).Compile.future(request).exception()
        assert "unread replies" in error.details()
        assert metrics(daemon)['kiln_cache_answers_total{result="hit"}'] == 0
        daemon.process.terminate()
        wait_for(lambda: "draining" in daemon.log(), "the drain")
        assert len(next(unread)) > 5 << 20
        outgoing.put(None)
        assert daemon.process.wait(60) == 0


def test_by_default_the_queue_has_room_for_the_largest_input():
    with Daemon("--memory=512MiB") as daemon:
        limits = daemon.kiln.status()["limits"]
    assert limits["queueBytes"] == limits["maxInputBytes"]


def test_a_huge_message_is_dropped_before_it_fills_the_memory():
    with Daemon("--memory=1GiB") as daemon, grpc.insecure_channel(daemon.address) as channel:
        error = (
            channel.unary_unary("/kiln.v1.Compiler/Compile").future(bytes(400 << 20)).exception()
        )
        # Had it all been read, the error would give its size.
        assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert "larger than max" not in error.details()
        assert daemon.kiln.reply(SMALL)["outcome"] == "COMPILED"


def test_a_hung_daemon_is_noticed_once_and_not_for_each_file(tmp_path):
    command = [BIN / "kiln-cc", "clang-22", *RV64GCV, "-c", CASES / "builds/two-functions.c"]
    with Daemon() as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        run(*command, cwd=tmp_path, env=daemon.kiln.env)
        daemon.process.send_signal(signal.SIGCONT)
        # It does not even ask, until the outage is old.
        run(*command, cwd=tmp_path, env=daemon.kiln.env)
        assert counts(daemon.kiln)["service away"] == 2
        [marker] = daemon.folder.glob("kiln/launcher/outages/*")
        run("touch", "-d", "1 minute ago", marker)
        run(*command, cwd=tmp_path, env=daemon.kiln.env)
        assert counts(daemon.kiln)["served"] == 1
