"""Real workers, files to keep them busy, and ways to compare what runs found."""

import json
import random
import re
import signal
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from luduan_workers.fleet import layout
from tests.support.command import Command, wait_for
from tests.support.redis_server import free_port

RULES = 'rule beacon { strings: $a = "beacon-7" condition: $a }\n'


# Some tens of milliseconds for each file, so that a worker is nearly always at work.
SLOW_RULES = RULES + "rule slow { condition: for any i in (0..300000): (i < filesize - 9999) }\n"


class Launcher(Command):
    """Runs the command after `prefix`, and after the Python statements in `setup`."""

    def __init__(self, work, prefix=(), setup=""):
        super().__init__(work)
        program = f"{setup}\nfrom luduan.cli.app import app\napp()"
        self.program = (*map(str, prefix), sys.executable, "-c", program)


class Worker:
    """A `luduan worker`, with its log in a file."""

    def __init__(self, luduan, url, *options, env=None, metrics=True):
        self.port = free_port()
        self._log = luduan.work / f"worker-{self.port}.log"
        watched = ("--metrics-port", self.port) if metrics else ()
        with self._log.open("w") as log:
            self.process = luduan.start(
                "worker", "--redis", url, *watched, *options, env=env, stdout=log, stderr=log
            )

    @property
    def text(self):
        return self._log.read_text()

    def events(self, name):
        lines = (json.loads(line) for line in self.text.split("\n")[:-1])
        return [line for line in lines if line["event"] == name]

    def ready(self):
        wait_for(lambda: self.process.poll() is not None or "worker ready" in self.text)
        assert self.process.poll() is None, self.text
        return self

    def metric(self, name, **labels):
        return total(scrape(self.port), name, **labels)

    def descendants(self, depth):
        """Process ids: the first zygote at depth 1, the slots' at 2, confined children at 3."""
        pids = [self.process.pid]
        for _ in range(depth):
            pids = [child for pid in pids for child in _children(pid)]
        return pids

    def freeze_at_work(self):
        """Stop the worker in the middle of an action, and give the id of the child that runs it."""

        def caught():
            self.freeze()
            running = [pid for pid in self.descendants(3) if _at_work(pid, self.process.pid)]
            if not running:
                self.thaw()
            return running

        return wait_for(caught)[0]

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def drain(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)


class Fleet:
    """Starts workers and commands on one Redis, and ends them all."""

    def __init__(self, luduan, url):
        self.luduan, self.url = luduan, url
        self._processes = []

    def worker(self, *options, jobs=1, luduan=None, url=None, **keywords):
        worker = Worker(luduan or self.luduan, url or self.url, "-j", jobs, *options, **keywords)
        self._processes.append(worker.process)
        return worker

    def workers(self, count, *options, **keywords):
        started = [self.worker(*options, **keywords) for _ in range(count)]
        return [worker.ready() for worker in started]

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.DEVNULL} | options
        self._processes.append(self.luduan.start(*arguments, "--redis", self.url, **options))
        return self._processes[-1]

    def run(self, *arguments, **options):
        return self.luduan.run(*arguments, "--redis", self.url, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()


def scrape(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as reply:
        families = text_string_to_metric_families(reply.read().decode())
        return [sample for family in families for sample in family.samples]


def total(samples, name, **labels):
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def leftovers(client):
    """What Redis holds for the fleet, apart from the leases of live workers."""
    keys = {key.decode() for key in client.scan_iter() if not key.startswith(b"luduan:index:")}
    return {key for key in keys if not key.startswith((layout.PRESENCE, layout.ROSTER))}


def make_files(folder, count, seed=0):
    """Small distinct files. Every seventh matches RULES, and every twentieth is a zip."""
    chance = random.Random(seed)
    for number in range(count):
        path = Path(folder, f"{number // 1000:03}", f"{number:06}.bin")
        path.parent.mkdir(parents=True, exist_ok=True)
        text = f"note {seed} at http://host{number}.example.org/ beacon-{number % 7 + 1} "
        content = f"{text}{chance.randbytes(200).hex()}\n".encode()
        if number % 20:
            path.write_bytes(content)
        else:
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr(zipfile.ZipInfo("inner.txt"), content)
    return Path(folder)


def findings(folder):
    """All that a run found, in a form that two runs over the same files must share."""
    evidence = sorted(json.dumps(line, sort_keys=True) for line in folder.lines("evidence"))
    seen = sorted(
        (line["id"], line["operation"], line["result"], line["information_gain"])
        for line in folder.lines("observations")
    )
    return folder.results, evidence, seen


def _at_work(child, worker):
    """A child gets its limits last. Before that it may not yet be bound to die with its zygote."""
    try:
        own, inherited = (_address_space(pid) for pid in (child, worker))
        status = Path(f"/proc/{child}/status").read_text()
    except OSError:
        return False
    ending = "VmSize" not in status or not re.search(r"ShdPnd:\s0+\n", status)
    return "State:\tR" in status and own != inherited and not ending


def _address_space(pid):
    return re.findall("Max address space.*", Path(f"/proc/{pid}/limits").read_text())


def _children(pid):
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:  # it has just ended
        return []
    return [int(child) for listed in lists for child in listed.split()]
