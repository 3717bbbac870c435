"""Faults that strike a run in mid-course. Each function returns as the fault, or its end, comes."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager

from luduan_workers.fleet.layout import LEASE
from tests.support.command import Command, Folder, wait_for
from tests.support.fleet import SLOW_RULES, Fleet, Launcher, findings, make_files
from tests.support.redis_server import RedisServer


class Workload:
    """A triage, and what it finds when nothing goes wrong."""

    def __init__(self, work, count):
        self.files = make_files(work / "files", count)
        (work / "slow.yar").write_text(SLOW_RULES)
        self.command = ("triage", self.files, "--rules", work / "slow.yar")
        self.expected = findings(Command(work).run(*self.command))


class Trial(ExitStack):
    """The workload under way on a real Redis and two workers."""

    def __init__(self, work, workload):
        super().__init__()
        self.work, self.workload, self.folder = work, workload, Folder(work / "run")

    def set_up(self, **options):
        self.redis = self.enter_context(RedisServer(self.work))
        self.fleet = self.enter_context(Fleet(Command(self.work), self.redis.url))
        self.workers = self.fleet.workers(2, **options)

    def begin(self, *options):
        log = self.enter_context((self.work / "stderr").open("w"))
        command = (*self.workload.command, *options, "-o", self.folder.path)
        self.run = self.fleet.start(*command, stderr=log)

    def under_way(self, **options):
        self.set_up(**options)
        self.begin()
        self.reach(1)

    @property
    def said(self):
        return (self.work / "stderr").read_text()

    @property
    def progress(self):
        results = self.folder.path / "results.jsonl"
        return results.read_bytes().count(b"\n") if results.exists() else 0

    def reach(self, results):
        wait_for(lambda: self.progress >= results or self.run.poll() is not None)
        assert self.progress >= results, self.said

    def hear(self, text):
        wait_for(lambda: text in self.said or self.run.poll() is not None)
        assert text in self.said

    def finish(self):
        assert self.run.wait(120) == 0, self.said
        return findings(self.folder)


def killed_child(trial):
    trial.under_way()
    worker = trial.workers[0]
    while not worker.metric("luduan_worker_sandbox_kills_total", cause="crashed"):
        os.kill(worker.freeze_at_work(), signal.SIGKILL)
        worker.thaw()
        time.sleep(0.1)


def killed_worker(trial):
    trial.under_way()
    trial.workers[0].freeze_at_work()
    trial.workers[0].kill()


def frozen_worker(trial):
    trial.under_way()
    trial.workers[0].freeze_at_work()
    other = trial.workers[1]
    other.freeze_at_work()  # keeps the run from ending before the first one wakes
    trial.hear("Waiting for one")
    other.thaw()
    wait_for(lambda: trial.folder.summary["events"].get("resend"))
    trial.workers[0].thaw()


def workers_gone(trial):
    trial.under_way()
    for worker in trial.workers:
        worker.kill()
    trial.hear("No live worker is on this Redis. Waiting")
    trial.workers = [trial.fleet.worker()]


def redis_restarted(trial):
    trial.under_way()
    trial.redis.stop()
    trial.hear("Redis is out of reach")
    trial.redis.start()


def redis_flushed(trial):
    trial.under_way()
    trial.redis.client.flushall()


def redis_full(trial):
    trial.under_way()
    trial.redis.client.config_set("maxmemory", 1)
    trial.hear("Redis is out of memory")
    time.sleep(LEASE)
    trial.redis.client.config_set("maxmemory", 0)


def killed_orchestrator(trial):
    trial.under_way()
    trial.run.kill()
    trial.run.wait()
    trial.begin()


def full_disk(trial):
    trial.folder = Folder(trial.enter_context(small_disk(trial.work / "disk", "200k")) / "run")
    trial.set_up()
    trial.begin()
    assert trial.run.wait(120) == 1 and "No space left" in trial.said
    _run("mount", "-o", "remount,size=256m", trial.work / "disk")
    trial.begin()


def full_disk_on_workers(trial):
    disk = trial.enter_context(small_disk(trial.work / "disk", "16m"))
    trial.under_way(env={"TMPDIR": str(disk)})
    _run("sh", "-c", f"cat /dev/zero > {disk}/filler || true")
    wait_for(lambda: any(worker.events("task given up") for worker in trial.workers))
    (disk / "filler").unlink()


def partition(trial):
    """Redis and the orchestrator in one network namespace, and each worker in another."""
    hub, *spokes = (f"luduan-{os.getpid()}-{name}" for name in ("hub", "a", "b"))
    for name in (hub, *spokes):
        _run("ip", "netns", "add", name)
        trial.callback(_run, "ip", "netns", "delete", name)
        _run("ip", "-n", name, "link", "set", "lo", "up")
    for number, spoke in enumerate(spokes):
        peer = ("peer", "name", "out", "netns", spoke)
        _run("ip", "-n", hub, "link", "add", f"to{number}", "type", "veth", *peer)
        for name, device, host in ((hub, f"to{number}", 1), (spoke, "out", 2)):
            _run("ip", "-n", name, "address", "add", f"10.77.{number}.{host}/24", "dev", device)
            _run("ip", "-n", name, "link", "set", device, "up")
    server = ["redis-server", "--save", "", "--protected-mode", "no", "--dir", trial.work]
    redis = subprocess.Popen([*_inside(hub), *server], stdout=subprocess.DEVNULL)
    trial.enter_context(redis)
    trial.callback(redis.kill)
    trial.fleet = trial.enter_context(
        Fleet(Launcher(trial.work, _inside(hub)), "redis://127.0.0.1")
    )
    # `ip netns exec` gives each its own mounts, where an empty folder covers the files.
    blind = ("sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', trial.workload.files)
    trial.workers = [
        trial.fleet.worker(
            luduan=Launcher(trial.work, (*_inside(spoke), *blind)), url=f"redis://10.77.{number}.1"
        )
        for number, spoke in enumerate(spokes)
    ]
    trial.begin()
    trial.reach(1)
    cut = (
        "add table ip cut; add chain ip cut in { type filter hook input priority 0; policy drop; }"
    )
    for spoke in spokes:
        _run(
            *_inside(spoke),
            "nft",
            f"{cut}; {cut.replace(' in ', ' out ').replace('input', 'output')}",
        )
    trial.hear("Waiting for one")
    wait_for(lambda: all(w.events("Redis is out of reach; waiting") for w in trial.workers))
    for spoke in spokes:
        _run(*_inside(spoke), "nft", "delete table ip cut")


ANYWHERE = (
    killed_child,
    killed_worker,
    frozen_worker,
    workers_gone,
    redis_restarted,
    redis_flushed,
    redis_full,
    killed_orchestrator,
)
AS_ROOT = (full_disk, full_disk_on_workers, partition)


def why_not_root():
    """What keeps the faults in AS_ROOT from being made here."""
    if missing := [name for name in ("unshare", "ip", "nft") if not shutil.which(name)]:
        return f"needs {', '.join(missing)}"
    trial = subprocess.run(["unshare", "--mount", "--net", "true"], capture_output=True)
    return "needs root, to make mounts and network namespaces" if trial.returncode else None


@contextmanager
def small_disk(path, size):
    path.mkdir()
    _run("mount", "-t", "tmpfs", "-o", f"size={size}", "none", path)
    try:
        yield path
    finally:
        _run("umount", "--lazy", path)


def _inside(namespace):
    return "ip", "netns", "exec", namespace


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
