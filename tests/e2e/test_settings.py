"""A setting is honoured or refused."""

import json
import shutil

import pytest

from support.daemon import Daemon
from support.launcher import growth
from support.modules import AMDGPU, write
from support.tools import BIN, CASES, RV64GCV, Kiln, front_end, run

SOURCE = CASES / "builds/two-functions.c"
CLANG = ["clang-22", *RV64GCV, "-O2", "-c", SOURCE, "-o"]


def check_daemon(*flags, status=2, **variables):
    command = [BIN / "kilnd", "--check", "--listen=127.0.0.1:0", *flags]
    return run(*command, env=Kiln(**variables).env, status=status).stderr


@pytest.mark.parametrize(
    "text, size",
    [("1.5GiB", 3 << 29), (".5 gb", 1 << 29), ("2G", 2 << 30), ("010MiB", 10 << 20), ("9B", 9)],
)
def test_a_size_is_read_as_people_write_it(text, size):
    with Daemon(prefix=["env", f"KILND_QUEUE_BYTES={text}"]) as daemon:
        assert daemon.kiln.status()["limits"]["queueBytes"] == str(size)


@pytest.mark.parametrize("text", ["1,5GiB", "-1GiB", "1.5", "10 ", "0", "1e9", "9999999PiB", "G"])
def test_any_other_size_is_refused(text):
    assert "--cache-size" in check_daemon(KILND_CACHE_SIZE=text)


def test_a_tilde_is_the_home_folder(tmp_path):
    write(tmp_path, 'cache-dir = "~/kept"', "kilnd.conf")
    prefix = ["env", f"HOME={tmp_path}", "KILND_CONFIG=~/kilnd.conf"]
    with Daemon(listen="unix:~/socket", prefix=prefix, cwd=tmp_path) as daemon:
        kiln = Kiln(KILN_SERVER="unix:~/socket", HOME=tmp_path, XDG_CACHE_HOME=daemon.folder)
        stats = json.loads(kiln("cache", "stats", "--json").stdout)
    assert stats["cache"]["folder"] == f"{tmp_path}/kept"
    assert "whole path" in check_daemon(KILND_CACHE_DIR="~someone/kept")
    assert "whole path" in check_daemon(KILND_CACHE_DIR="~/kept", HOME=None)


def test_the_cache_needs_a_path_that_could_be_a_folder(tmp_path):
    assert "the path is empty" in check_daemon("--cache-dir", "")
    file = write(tmp_path, "", "file")
    for path, says in [("", "the path is empty"), (file / "cache", "is not a folder")]:
        env = Kiln(XDG_RUNTIME_DIR=tmp_path, XDG_CACHE_HOME=tmp_path, KILND_CACHE_DIR=path).env
        assert says in run(BIN / "kiln-cc", *CLANG, tmp_path / "a.o", env=env, status=2).stderr


def test_a_variable_that_is_no_setting_is_refused_but_not_one_that_kubernetes_sets():
    for name in ("KILND_CACHE_DIRECTORY", "KILND_WORKER", "KILND_PORT", "KILND_cache_dir"):
        assert f"{name} is not a setting" in check_daemon(**{name: "1"})
    assert "neither true nor false" in check_daemon(KILND_NO_CACHE="2")
    links = ["KILND_PORT", "KILND_PORT_7420_TCP_ADDR", "KILND_SERVICE_HOST", "KILND_A_SERVICE_PORT"]
    check_daemon(status=0, KUBERNETES_SERVICE_HOST="a", **dict.fromkeys(links, "1"))


def test_a_launcher_does_not_hide_that_the_private_daemon_refused_a_setting(tmp_path):
    env = Kiln(XDG_RUNTIME_DIR=tmp_path, XDG_CACHE_HOME=tmp_path, KILND_CASHE_DIR="c").env
    said = run(BIN / "kiln-cc", *CLANG, tmp_path / "a.o", env=env, status=2).stderr
    assert "KILND_CASHE_DIR is not a setting" in said


@pytest.mark.parametrize(
    "word, is_on",
    [("1", True), ("TRUE", True), ("on", True), ("false", False), ("Off", False), ("no", False)],
)
def test_a_launchers_switch_is_on_or_off(kiln, tmp_path, word, is_on):
    run(*CLANG, tmp_path / "clang.o")
    run(BIN / "kiln-cc", *CLANG, tmp_path / "a.o", env={**kiln.env, "KILN_INCREMENTAL": word})
    assert ((tmp_path / "a.o").read_bytes() != (tmp_path / "clang.o").read_bytes()) == is_on


@pytest.mark.parametrize(
    "name, word, says",
    [
        ("KILN_INCREMENTAL", "2", "set it to 1 or 0"),
        ("KILN_SAVE_REPLY", "replies/", "set it to 1 or 0"),
        ("KILN_SEVER", "a:1", "write KILN_SERVER"),
        ("KILN_SERVER", "/run/kiln.sock", "is not an address"),
        ("KILN_CACHE_DIR", "cache", "write KILND_CACHE_DIR"),
        ("KILN_ALLOW_INSECURE", "maybe", "set it to 1 or 0"),
        ("KILN_STRCIT", "1", "write KILN_STRICT"),
        ("KILN_TRANSFORM", "1", "write KILN_TRANSFORMS"),
    ],
)
def test_any_other_switch_is_refused(tmp_path, name, word, says):
    for command in ([BIN / "kiln-cc", *CLANG, tmp_path / "a.o"], [BIN / "kiln-lsp"]):
        assert says in run(*command, env=Kiln(**{name: word}).env, input="", status=2).stderr


@pytest.mark.parametrize(
    "name, text, is_forbidden",
    [
        ("hipcc", 'exec clang-22 -x hip -nogpuinc -nogpulib --offload-arch=gfx90a "$@"', True),
        ("cc", 'exec clang-22 --target=riscv32-unknown-elf "$@"', True),
        ("my-clang", 'exec clang-22 --target=riscv32-unknown-elf "$@"', True),
        ("quiet", 'exec clang-22 --target=riscv32-unknown-elf "$@" 2>/dev/null', True),
        ("quiet-clang", 'case "$*" in *-###*) exit 1;; esac; exec clang-22 "$@"', True),
        ("cc", 'exec clang-22 "$@"', False),
        ("cc", 'exec gcc "$@"', False),
    ],
)
def test_a_script_does_not_get_round_strictness(kiln, tmp_path, name, text, is_forbidden):
    script = write(tmp_path, f"#!/bin/sh\n{text}\n", name)
    script.chmod(0o755)
    source = write(tmp_path, "int x;", "a.c")
    env = {**kiln.env, "KILN_STRICT": "1"}
    result = run(BIN / "kiln-cc", script, "-c", source, cwd=tmp_path, env=env, status=None)
    assert (result.returncode, "KILN_STRICT" in result.stderr) == (is_forbidden, is_forbidden)
    run(BIN / "kiln-cc", script, "-E", source, env=env)


@pytest.mark.parametrize("words", ["-c a.CXX", "a.CXX -Xlinker -E -shared -nostdlib -fuse-ld=lld"])
def test_nor_does_a_command_that_looks_like_no_compile(kiln, tmp_path, words):
    write(tmp_path, "int x;", "a.CXX")
    command = [BIN / "kiln-cc", "clang-22", *RV64GCV, *words.split()]
    env = {**kiln.env, "KILN_STRICT": "1"}
    assert "KILN_STRICT" in run(*command, cwd=tmp_path, env=env, status=1).stderr


@pytest.mark.parametrize("words", ["-c a.S", "-c a.h", "a.S -shared -nostdlib -fuse-ld=lld"])
def test_strictness_lets_assembly_and_headers_pass(kiln, tmp_path, words):
    write(tmp_path, "nop", "a.S")
    write(tmp_path, "int f(void);", "a.h")
    env = {**kiln.env, "KILN_STRICT": "1"}
    run(BIN / "kiln-cc", "clang-22", *RV64GCV, *words.split(), cwd=tmp_path, env=env)


def test_a_response_file_is_read_with_the_commands_own_quoting(kiln, tmp_path):
    write(tmp_path, "-DN=it's -MJ entry.json", "flags")
    run(
        BIN / "kiln-cc",
        *CLANG,
        "a.o",
        "--rsp-quoting=windows",
        "@flags",
        cwd=tmp_path,
        env=kiln.env,
    )
    assert (tmp_path / "entry.json").exists()


@pytest.mark.parametrize("switch", ["KILN_INCREMENTAL", "KILN_TRANSFORMS"])
@pytest.mark.parametrize("is_disguised", [False, True])
def test_ccache_stores_only_clangs_objects(kiln, tmp_path, switch, is_disguised):
    command = ["clang-22", *RV64GCV, "-O2", "-MD", "-c", CASES / "../../deploy/examples/blur.c"]
    shutil.copy(shutil.which("ccache"), tmp_path / "clang-22")
    cached = [tmp_path / "clang-22", *command[1:]] if is_disguised else ["ccache", *command]
    env = {**kiln.env, "CCACHE_DIR": str(tmp_path / "ccache"), "CCACHE_PREFIX": f"{BIN}/kiln-cc"}

    def made_by(*words, **variables):
        run(*words, "-o", "a.o", cwd=tmp_path, env={**env, **variables})
        return (tmp_path / "a.o").read_bytes()

    kilns = made_by(BIN / "kiln-cc", *command, **{switch: "1"})
    clangs = made_by(*command)
    assert made_by(*cached, **{switch: "1"}) == kilns != clangs
    assert made_by(*cached) == clangs
    assert growth(kiln, lambda: made_by(*cached)) == {}


def test_a_program_with_a_name_like_ccaches_gets_its_object(kiln, tmp_path):
    shell = shutil.copy("/bin/sh", tmp_path / "ccache-action")
    env = {**kiln.env, "KILN_INCREMENTAL": "1", "CCACHE_DISABLE": "1"}
    run(shell, "-c", '"$@"; exit $?', "-", BIN / "kiln-cc", *CLANG, tmp_path / "a.o", env=env)
    assert (tmp_path / "a.o").exists()


@pytest.mark.parametrize(
    "flag",
    ["-fsanitize=address", "-fsanitize=hwaddress", "-fsanitize=thread", "--coverage"]
    + ["-fsanitize=fuzzer", "-fsanitize=kernel-address", "-fsanitize=realtime"],
)
def test_ir_that_asks_for_instrumentation_is_refused_until_it_has_it(kiln, tmp_path, flag):
    # An allocator calls its sanitizer's runtime, which does not make it instrumented.
    text = """
        void __asan_poison_memory_region(int*), __tsan_acquire(int*), __hwasan_tag_memory(int*);
        int get(int* p) __attribute__((nonblocking)) {
          __asan_poison_memory_region(p), __tsan_acquire(p), __hwasan_tag_memory(p);
          return *p;
        }"""
    source = write(tmp_path, text, "a.c")
    module = front_end(source, tmp_path / "m.bc", *RV64GCV, flag)
    for how in ([], ["--incremental"], ["--emit=asm"]):
        said = kiln("compile", module, *how, "-o/dev/null", status=1).stderr
        assert f"built with {flag.replace('kernel-', '')}, but no pass" in said
    run("clang-22", *RV64GCV, "-O2", flag, "-emit-llvm", "-c", source, "-o", module, cwd=tmp_path)
    kiln.compile(module)


def test_coverage_notes_alone_ask_for_no_code(kiln, tmp_path):
    command = ["clang-22", *RV64GCV, "-O2", "-ftest-coverage", "-emit-llvm", "-c", "a.c"]
    write(tmp_path, "int one(void) { return 1; }", "a.c")
    run(*command, cwd=tmp_path)
    assert kiln.compile(tmp_path / "a.bc").startswith(b"\x7fELF")


@pytest.mark.parametrize("name", ["address", "hwaddress", "thread"])
def test_the_remedy_for_a_sanitizer_works(kiln, tmp_path, name):
    source = write(tmp_path, "int get(int* p) { return *p; }", "a.c")
    module = front_end(source, tmp_path / "m.bc", *RV64GCV, f"-fsanitize={name}")
    passes = kiln("compile", module, "-o/dev/null", status=1).stderr.split("'")[-2]
    assert b"san_init" in kiln.compile(module, "--passes", passes)


@pytest.mark.parametrize(
    "control, value, flags, says",
    [
        ("ABI_version", 400, "--cpu=gfx90a", "oclc_abi_version_600.bc"),
        ("ABI_version", 600, "--cpu=gfx90a --code-object-version=5", "oclc_abi_version_500.bc"),
        ("ABI_version", 600, "--cpu=gfx90a", None),
        ("wavefrontsize64", 1, "--cpu=gfx1100", "oclc_wavefrontsize64_off.bc"),
        ("wavefrontsize64", 0, "--cpu=gfx942", "oclc_wavefrontsize64_on.bc"),
        ("wavefrontsize64", 1, "--cpu=gfx1100 --features=+wavefrontsize64", None),
        ("wavefrontsize_log2", 6, "--cpu=gfx1030", "waves of 32 lanes"),
        ("ISA_version", 9008, "--cpu=gfx90a", "oclc_isa_version_90a.bc"),
        ("ISA_version", 9010, "--cpu=gfx90a --incremental", None),
        ("ISA_version", 9402, "--cpu=gfx9-4-generic", None),
    ],
)
def test_a_device_control_must_fit_the_target(kiln, tmp_path, control, value, flags, says):
    library = f"{AMDGPU}@__oclc_{control} = linkonce_odr addrspace(4) constant i32 {value}"
    module = f"""{AMDGPU}@__oclc_{control} = external addrspace(4) constant i32
        define i32 @f() {{ %x = load i32, ptr addrspace(4) @__oclc_{control} ret i32 %x }}"""
    inputs = [write(tmp_path, module), "--link", write(tmp_path, library, "control.ll")]
    said = kiln("compile", *inputs, *flags.split(), "-o/dev/null", status=int(bool(says))).stderr
    assert says in said if says else said == ""


def test_a_library_takes_the_wavefront_size_of_the_module(kiln, tmp_path):
    library = f"""{AMDGPU}define i32 @lanes() noinline {{
        %n = call i32 @llvm.amdgcn.wavefrontsize() ret i32 %n }}"""
    module = f"""{AMDGPU}declare i32 @lanes()
        define i32 @f() "target-cpu"="gfx1100" "target-features"="+wavefrontsize64" {{
          %n = call i32 @lanes() ret i32 %n }}"""
    inputs = [write(tmp_path, module), "--link", write(tmp_path, library, "lanes.ll")]
    assert b"ret i32 64" in kiln.compile(*inputs, "--emit=llvm-ir")


@pytest.mark.parametrize(
    "triple, abi, floats",
    [
        ("riscv32-unknown-elf", "ilp32", set()),
        ("riscv64-unknown-none-elf", "lp64", set()),
        ("riscv32-unknown-elf", "ilp32f", {"+f"}),
        ("riscv64-unknown-elf", "lp64d", {"+f", "+d"}),
        ("riscv64-linux-gnu", "lp64", {"+f", "+d"}),
    ],
)
def test_bare_metal_has_only_the_floats_that_its_abi_needs(kiln, tmp_path, triple, abi, floats):
    module = write(tmp_path, f'target triple = "{triple}"')
    features = set(kiln.reply(module, f"--abi={abi}")["target"]["features"])
    assert features & {"+m", "+a", "+c", "+f", "+d"} == {"+m", "+a", "+c", *floats}
