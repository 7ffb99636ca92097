"""Two hosts made of namespaces, which share the file system and a network cable, and nothing else.

Each has its own processes, /etc, /run and shared memory. Everything on them dies with them.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import BIN, TIMEOUT, finish, start

import aiparse_hpc

HOSTS = ("head", "far")
# These hold on every host, as if they stood in each user's profile.
SHARED = {k: v for k, v in os.environ.items() if k == "PYTHONPATH" or k.startswith("NUMBA_")}
_NAMESPACES = ("--mount", "--net", "--uts", "--ipc", "--pid")
_BOOT = """
for folder in /run /var/spool /var/tmp /dev/shm; do mount -t tmpfs none $folder; done
chmod 755 /run /var/spool
cp -a /etc /run/etc && mount --rbind /run/etc /etc
printf '%s\n' '127.0.0.1 localhost' '192.0.2.1 head' '192.0.2.2 far' > /etc/hosts
sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf
hostname "$0" && ip link set lo up
echo ready
cat
exit  # Without this line cat would replace the shell, which has to collect the orphans.
"""


def obstacle(*programs):
    """Why hosts with these programs cannot start here, or None."""
    if absent := [name for name in ("ip", "unshare", *programs) if not shutil.which(name)]:
        return f"{absent[0]} is missing; .ci/run lists the packages"
    if os.geteuid() or subprocess.run(["unshare", *_NAMESPACES, "--fork", "true"]).returncode:
        return "test hosts need root, and the right to make namespaces"
    return None


def require(reason):
    """Skip for that reason, if there is one, except where everything must be installed."""
    if reason:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


class Cluster(contextlib.ExitStack):
    """Commands run on `head` as `user`, in the current folder, with the environment activated."""

    user, home, path = "root", Path.home(), "/usr/sbin:/usr/bin:/sbin:/bin"

    @property
    def user_path(self):
        return f"{BIN}:{self.path}"

    def boot(self):
        self._first = {}
        for host in HOSTS:
            command = ["unshare", *_NAMESPACES, "--kill-child", "--mount-proc"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            holder = subprocess.Popen([*command, "bash", "-ec", _BOOT, host], **pipes)
            self.enter_context(holder)
            assert holder.stdout.readline() == b"ready\n"
            self._first[host] = subprocess.check_output(["pgrep", "-P", str(holder.pid)]).strip()
        ends = [["name", "eth0", "netns", self._first[host]] for host in HOSTS]
        subprocess.run(
            ["ip", "link", "add", *ends[0], "type", "veth", "peer", *ends[1]], check=True
        )
        for number, host in enumerate(HOSTS, 1):
            self.administer(
                f"ip address add 192.0.2.{number}/24 dev eth0; ip link set eth0 up", host
            )

    def add_user(self, name, home):
        """An ordinary user, who can reach this Python and this package wherever they lie."""
        self.user, self.home = name, home
        needed = {sys.base_prefix, sys.prefix, Path(aiparse_hpc.__file__).parents[1]}
        needed = sorted(Path(path).resolve() for path in needed)
        closed = {f for path in needed for f in path.parents if not f.stat().st_mode & 0o001}
        script = f"useradd --no-log-init -M -s /bin/bash -d {shlex.quote(str(home))} {name}\n"
        for folder in sorted(closed):
            # An empty folder takes the place of a closed one, and gets only what is needed.
            inside = [path.relative_to(folder) for path in needed if folder in path.parents]
            script += f"cd {shlex.quote(str(folder))}; mount -t tmpfs -o mode=755 none $PWD\n"
            for path in map(shlex.quote, map(str, inside)):
                script += f'mount --no-canonicalize --mkdir --bind {path} "$PWD"/{path}\n'
        for host in HOSTS:
            self.administer(script, host)
        exports = (f"export {key}={shlex.quote(value)}\n" for key, value in SHARED.items())
        (home / ".profile").write_text("".join(exports))
        self.give(home)

    def give(self, folder):
        self.administer(shlex.join(["chown", "-R", f"{self.user}:", str(folder)]))

    def start(self, *command, host="head", user=None, cwd=None, env=None, **options):
        user = user or self.user
        variables = {"PATH": self.user_path, "HOME": self.home, "USER": user, "LOGNAME": user}
        variables |= {"LANG": "C.UTF-8"} | SHARED | (env or {})
        return start(
            *("nsenter", f"--target={int(self._first[host])}", *_NAMESPACES),
            *("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"),
            *("env", "-i", f"--chdir={cwd or Path.cwd()}"),
            *(f"{name}={value}" for name, value in variables.items()),
            *command,
            **options,
        )

    def attempt(self, *command, status=0, **options):
        result = finish(self.start(*command, **options))
        assert status in (None, result.returncode), f"{result.stdout}\n{result.stderr}\n{logs()}"
        return result

    def run(self, *command, **options):
        return self.attempt(*command, **options).stdout

    def administer(self, script, host="head"):
        bare = {"PATH": self.path, "HOME": "/run", "PYTHONPATH": ""}
        return self.run("bash", "-ec", script, host=host, user="root", cwd="/", env=bare)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, f"{self.jobs()}\n{logs()}"
            time.sleep(0.3)


def logs():
    """What the jobs that were submitted from the current folder have printed."""
    paths = sorted(Path().glob("*.[oe][0-9]*"))
    return "".join(path.read_text()[-3000:] for path in paths)
