"""Kiln as an operator installs it, with the checkout out of sight."""

import pytest

from farm.local_farm import free_ports
from support.modules import SMALL
from support.tools import BUILD, ROOT, Kiln, run

pytestmark = pytest.mark.slow


def on_a_scratch_system(folder, script, **variables):
    """Runs bash where changes to the system go to memory, and where all ends with the script."""
    prologue = """
        mkdir layers
        mount -t tmpfs none layers
        for top in etc usr var; do
          mkdir layers/$top layers/$top.work
          mount -t overlay none /$top \
            -o lowerdir=/$top,upperdir=$PWD/layers/$top,workdir=$PWD/layers/$top.work
        done
        mount -t tmpfs none /run
        mount -t tmpfs none "$ROOT"
    """
    (folder / "module.ll").write_bytes(SMALL.read_bytes())
    isolate = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    env = Kiln(ROOT=ROOT, XDG_RUNTIME_DIR="/run", XDG_CACHE_HOME="/run", **variables).env
    return run(*isolate, "bash", "-euxc", prologue + script, cwd=folder, env=env)


def test_the_packages_install_serve_and_purge(kiln, tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    port = free_ports(2)
    script = """
        dpkg --install kiln_*.deb kiln-service_*.deb kiln-dev_*.deb
        systemd-analyze verify --recursive-errors=no kilnd.service
        test -e /usr/include/kiln/client.h -a -e /usr/share/kiln/monitoring/alerts.yml
        kiln compile module.ll -o private.o

        # The unit's command, user and folder, with the settings as they ship but for the ports.
        sed -i "s/:7420/:$PORT/; s/:7421/:$((PORT + 1))/" /etc/kiln/kilnd.conf
        install -d -o kiln /var/cache/kiln
        command=$(sed -n 's/^ExecStart=//p' /usr/lib/systemd/system/kilnd.service)
        setpriv --reuid kiln --regid kiln --clear-groups --no-new-privs $command 2>log &
        until grep -q 'listening on' log; do kill -0 $! || { cat log >&2; false; }; sleep 0.1; done
        export KILN_SERVER=127.0.0.1:$PORT KILN_TOKEN_FILE=/etc/kiln/tokens
        kiln compile module.ll -o served.o
        stat -c '%a %U:%G %n' /etc/kiln /etc/kiln/tokens >modes

        # An upgrade keeps the settings and the token, and the running daemon goes on.
        cp -r /etc/kiln before
        dpkg --install kiln_*.deb kiln-service_*.deb
        diff -r before /etc/kiln
        kiln compile module.ll --no-cache -o upgraded.o
        kiln stop
        wait $!

        dpkg --purge kiln-dev kiln-service kiln
        test ! -e /etc/kiln -a ! -e /var/cache/kiln -a ! -e /usr/bin/kilnd
    """
    on_a_scratch_system(tmp_path, script, PORT=port)
    for name in ("private.o", "served.o", "upgraded.o"):
        assert (tmp_path / name).read_bytes() == kiln.compile(tmp_path / "module.ll"), name
    modes = (tmp_path / "modes").read_text().splitlines()
    assert modes == ["750 root:kiln /etc/kiln", "640 root:kiln /etc/kiln/tokens"]


def test_cmake_installs_programs_that_need_no_checkout(kiln, tmp_path):
    run(
        "cmake", "--install", BUILD, "--prefix", "/usr/local", env=Kiln(DESTDIR=tmp_path / "to").env
    )
    assert [path.name for path in (tmp_path / "to").iterdir()] == ["usr"]
    script = """
        mv to/usr/local /usr/local/kiln
        PATH=/usr/local/kiln/bin:$PATH
        kiln compile module.ll -o module.o
        echo 'int twice(int x) { return 2 * x; }' >twice.c
        KILN_STRICT=1 kiln-cc clang-22 --target=riscv64-linux-gnu -O2 -c twice.c -o launched.o
        clang-22 --target=riscv64-linux-gnu -O2 -c twice.c
        cmp twice.o launched.o
    """
    on_a_scratch_system(tmp_path, script)
    assert (tmp_path / "module.o").read_bytes() == kiln.compile(tmp_path / "module.ll")
