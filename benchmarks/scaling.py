"""What each command and public call costs, and whether that grows faster than its job.

A group of rows is one process that starts with an empty cache. Each row's job runs for the first
time (cold), again (warm), and at ten times its size. CPU time and memory include all children.
`python benchmarks/scaling.py WORD...` runs only the groups that have one of the words in their name.
"""

import contextlib
import functools
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from report import table
from start import RIGLOOP, installed, usage

# For each shipped controller: episodes to evaluate, then what sizes its training, and other settings.
CONTROLLERS = {
    "acrobot-swarm": (37, "iterations", 3, {"polish": 0, "attempts": 1}),
    "pendulum-swarm": (73, "episodes", 13, {"iterations": 9, "polish": 0, "attempts": 1}),
    "cartpole-swarm": (37, "polish", 3, {"iterations": 1, "attempts": 1}),
    "mountain-car-swarm": (3700, "iterations", 47, {"polish": 0}),
    "acrobot-realaigym": (37, "iterations", 3, {"polish": 1, "attempts": 1}),
    "car-fuzzy": (730, "updates", 73, {"polish": 0}),
    "acrobot-cacrl": (37, "steps", 370_000, {}),
    "pendulum-cacrl": (73, "tilings", 7, {"steps": 170_000}),
    "acrobot-gym-cacrl": (1300, "steps", 73_000, {}),
}
METHODS = ("acrobot-swarm", "car-fuzzy", "acrobot-cacrl")


class Row(NamedTuple):
    what: str
    job: Callable  # of the size, if it has one
    size: int = 0
    unit: str = ""
    given: Callable = lambda size: size  # makes the job's input, outside the time
    once: bool = False  # It is too long to repeat.
    apart: bool = False  # It runs in other processes, so this one's memory does not count.


def measured(job, apart):
    """CPU seconds, and the peak of all the processes' megabytes together."""
    me, over, peaks, own = psutil.Process(), threading.Event(), [], [0.0]

    def sample():
        while not over.wait(max(0.02, 0.002 * len(peaks))):
            peaks.append(usage(me)[1][apart:].sum())
        own[0] = time.thread_time()

    def others():
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage(me)[0][1:].sum() + ended.ru_utime + ended.ru_stime

    sampler = threading.Thread(target=sample, daemon=True)
    before = others() + time.process_time()
    sampler.start()
    job()
    over.set()
    sampler.join()
    seconds = time.process_time() - own[0] + others() - before
    return seconds, max([*peaks, usage(me)[1][apart:].sum()])


def cells(row, quick):
    def at(size):
        return measured(functools.partial(row.job, row.given(size)) if size else row.job, row.apart)

    cold, megabytes = at(row.size)
    warm, megabytes = ("", megabytes) if row.once or quick else at(row.size)
    large, more = at(10 * row.size) if row.size and warm else ("", "")
    size = f"{row.size:,} {row.unit}" if row.size else ""
    return [row.what, size, cold, warm, large, large and large / warm, megabytes, more]


def repeated(what, call, times):
    def job(count):
        for _ in range(count):
            call()

    return Row(what, job, times, "calls")


def command(line, *sizing, **more):
    """`N` in the line stands for the size, or for the input that is made for it."""

    def job(size=None):
        words = line.replace("N", str(size)).split()
        subprocess.run([*RIGLOOP, *words], check=True, capture_output=True)

    return Row(f"`rigloop {line}`", job, *sizing, apart=True, **more)


def commands(*lines, **more):
    return [command(line, **more) for line in lines]


@contextlib.contextmanager
def serving(line, sign):
    """A command in the background, from when it prints `sign`."""
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*RIGLOOP, *line.split()], **pipe) as process:
        try:
            if not any(sign in said for said in process.stdout):
                raise RuntimeError(f"rigloop {line} ended early")
            threading.Thread(target=process.stdout.read, daemon=True).start()
            yield
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait()


def started(line, sign):
    def job():
        with serving(line, sign):
            pass

    return Row(f"`rigloop {line}`, until it serves", job, apart=True)


def written(name, lines):
    Path(name).write_text("\n".join(lines))
    return name


def light_commands(rigloop):
    yield from commands("--help", "list", "list acrobot-swarm", "ctl list", "rig list")
    yield from commands("keys --force", "examples . --force", *(f"show {m}" for m in METHODS))
    yield Row("`catalogue`", lambda: rigloop.catalogue())
    yield repeated("`settings_of`", lambda: rigloop.settings_of("car-fuzzy"), 37)
    yield repeated("`load_plant`", lambda: rigloop.load_plant("acrobot", {"m2": 1.07}), 37)
    yield Row("`show` with a plot", lambda: rigloop.show("car-fuzzy", "a.png", force=True))
    yield Row("`load_code`", lambda: rigloop.load_code("examples/furuta.py"))
    yield from commands("check examples/controllers/pid.py --plant pendulum")


def controller(name, rigloop):
    episodes, setting, size, others = CONTROLLERS[name]
    yield Row(f"`load` {name}", lambda: rigloop.load(name))
    loaded = rigloop.load(name)
    plant = loaded.file.plant.adjusted({"gain": 0.97})
    yield Row(f"`Simulation` for {name}", lambda: rigloop.Simulation(plant, 7))
    simulation = rigloop.Simulation(plant, 7)
    sample, output = simulation.measured, plant.safe_output
    yield repeated(f"`act` {name}", lambda: loaded.act(sample), 7300)
    yield repeated(f"`Simulation.step` for {name}", lambda: simulation.step(output), 7300)

    def play(steps):
        with rigloop.make_env(plant) as environment:
            environment.reset(seed=7)
            action = environment.action_space.sample()
            for _ in range(steps):
                if any(environment.step(action)[2:4]):
                    environment.reset()

    def train(size):
        rigloop.train(name, plant=plant, seed=7, settings=others | {setting: size})

    def evaluate(episodes):
        rigloop.evaluate(name, plant, episodes=episodes, seed=7)

    yield Row(f"Gymnasium's `step` for {name}", play, 1300, "steps")
    yield Row(f"`evaluate` {name}", evaluate, episodes, "episodes")
    if plant.ticks(plant.duration) > 1000:  # The check of 1,000 episodes would hide the search.
        plant = plant.adjusted({"duration": 3.1, "hold": 0.7})
    yield Row(f"`train` {name}", train, size, setting)


def evaluations(rigloop):
    def sweep(count):
        rigloop.sweep(["pendulum-swarm"], "m1", list(np.linspace(0.7, 1.3, count)), episodes=3)

    def scenario(count):
        times = np.linspace(0, 19, count)
        return written("s.toml", (f"[[event]]\nat = {t}\ngain = {1 + t / 970}" for t in times))

    def profile(count):
        rows = (f"{row / 10},{17 + 5 * np.sin(row / 170):.3f}" for row in range(count))
        return written("lead.csv", ["time,speed", *rows])

    def through(name, episodes):
        return lambda path: rigloop.evaluate(name, episodes=episodes, scenario=path)

    def follow(path):
        rigloop.evaluate("car-fuzzy", episodes=37, settings={"lead": path})

    def run(**given):
        rigloop.run("car-fuzzy", lockstep=True, duration=23, **given)

    def own(episodes):
        rigloop.evaluate("examples/controllers/pid.py", "pendulum", episodes=episodes)

    yield Row("`sweep`", sweep, 13, "values")
    yield Row(
        "`evaluate`, pendulum scenario", through("pendulum-swarm", 37), 23, "events", scenario
    )
    yield Row("`evaluate`, car scenario", through("car-fuzzy", 370), 23, "events", scenario)
    yield Row("`evaluate`, lead profile", follow, 37_000, "rows", profile)
    yield Row("`run`, scenario", lambda path: run(scenario=path), 73, "events", scenario)
    yield Row("`run`, lead profile", lambda p: run(settings={"lead": p}), 37_000, "rows", profile)
    rigloop.copy_examples(".")
    yield Row("`evaluate`, your own controller", own, 1, "episode")
    yield command("evaluate mountain-car-swarm --episodes N", 7300, "episodes")
    yield command("train car-fuzzy --force --set polish=0 --set updates=N", 130, "updates")


def recordings(rigloop):
    def run(name, ticks):
        seconds, path = ticks / rigloop.load_plant(name.split("-")[0]).rate, f"{name}{ticks}.mcap"
        rigloop.run(name, lockstep=True, duration=seconds, seed=7, record=path, force=True)

    def motion(count):
        simulation, random = rigloop.Simulation("pendulum", 7), np.random.default_rng(7)
        plant, lines = simulation.plant, ["time,q1,tau1"]
        for tick, torque in enumerate(np.repeat(random.uniform(-1, 1, count // 37), 37)):
            lines.append(f"{tick / plant.rate},{simulation.measured[0]},{torque}")
            simulation.step(torque)
        return written("motion.csv", lines)

    for name in METHODS:
        yield Row(f"`run` {name}, recorded", functools.partial(run, name), 2300, "ticks")
        yield Row(f"`replay` {name}", rigloop.replay, 2300, "ticks", f"{name}{{}}.mcap".format)
    yield command("replay acrobot-swarmN.mcap", 2300, "ticks")
    yield command("export acrobot-swarmN.mcap --force", 2300, "ticks")
    yield command("identify N --plant pendulum --set m1=1.17", 3700, "rows", motion)


def service(rigloop):
    def watch(count):
        with contextlib.ExitStack() as stack:
            watchers = [
                stack.enter_context(contextlib.closing(client.watch())) for _ in range(count)
            ]
            until = client.pace(1).ticks + 370
            while client.status().ticks < until:
                for watcher in watchers:
                    watcher.read(0.1)
            client.pace(1, paused=True)

    def in_turn(*calls):
        return lambda: [call() for call in calls]

    with serving("run acrobot-swarm --speed 1 --name timed", " armed "):
        yield repeated("`services`", lambda: rigloop.services(), 130)
        yield repeated("`connect`", lambda: rigloop.connect("timed").close(), 37)
        with rigloop.connect("timed") as client:
            client.pace(1, paused=True)
            for name in ("status", "describe"):
                yield repeated(f"`Client.{name}`", getattr(client, name), 370)
            yield repeated("`Client.controller`", client.controller, 37)
            yield from commands("ctl status --name timed", "ctl set m2=1.03 --name timed")
            yield repeated("`Client.set`", lambda: client.set(m2=1.07), 37)
            yield repeated("`Client.push`", lambda: client.push([0.1, 0]), 23)
            yield repeated("`Client.pace`", lambda: client.pace(1, paused=True), 23)
            yield repeated("`Client.drive`", lambda: client.drive(None), 23)
            yield Row("`Client.watch` for 370 ticks", watch, 7, "subscribers")
            client.pace(1)
            for name in ("acrobot-cacrl", "acrobot-swarm"):
                yield Row(f"`Client.swap` {name}", functools.partial(client.swap, name))
            yield Row("`Client.swap` of the plant", lambda: client.swap(plant="acrobot"))
            yield Row(
                "`Client.record`, on and off",
                in_turn(client.record, lambda: client.record(on=False)),
            )
            yield Row("`Client.arm`, `beat`, `stop`", in_turn(client.arm, client.beat, client.stop))
            yield Row("`Client.estop`, `reset`", in_turn(client.estop, client.reset))
            yield Row("`Client.quit`", client.quit, once=True)


def service_jobs(rigloop):
    def until(done):
        while not done(client.status()):
            time.sleep(0.1)

    def learn(episodes):
        client.learn(settings={"episodes": episodes, "tests": 1})
        until(lambda status: status.learning.phase == "done")

    def adapt():
        client.adapt()
        until(lambda status: status.adapting.finished)

    def reload():
        with open("examples/controllers/pid.py", "a") as file:
            file.write("# edited\n")
        client.reload()

    rigloop.copy_examples(".")
    for line, row in (
        ("examples/controllers/pid.py --plant pendulum", Row("`Client.reload`", reload)),
        ("acrobot-gym-cacrl", Row("`Client.learn`, to its end", learn, 7, "episodes")),
        ("pendulum-swarm --set m1=1.17", Row("`Client.adapt`, to its end", adapt, once=True)),
    ):
        with (
            serving(f"run {line} --speed 50 --name timed", " armed "),
            rigloop.connect("timed") as client,
        ):
            yield row


def rigs(rigloop):
    yield started("plant cartpole", "rigloop run")
    with serving("rig emulate pendulum --lockstep", "virtual rig"):
        yield from commands("rig check rig.toml --duration 0.3")
        yield started("rig serve rig.toml", "rigloop run")
        yield from commands("rig calibrate rig.toml --arm", once=True)
        rigloop.train("pendulum-swarm", plant="rig.toml").controller.save("a.npz")
        yield from commands("evaluate a.npz --plant rig.toml --arm --episodes 1", once=True)


def long_jobs(rigloop):
    def learn(episodes):
        settings = {"episodes": episodes, "tests": 1}
        rigloop.run("acrobot-gym-cacrl", lockstep=True, learn=True, settings=settings)

    yield Row("`run`, learning", learn, 7, "episodes")
    yield from commands("score acrobot-realaigym", once=True)
    yield from commands("adapt pendulum-swarm --plant pendulum --set m1=1.17", once=True)
    for paper in ("fuzzy", "cacrl", "swarm"):
        yield command(f"reproduce {paper} --runs 2", once=True)


GROUPS = {name: functools.partial(controller, name) for name in CONTROLLERS} | {
    group.__name__: group
    for group in (light_commands, evaluations, recordings, service, service_jobs, rigs, long_jobs)
}


def work(name, quick, package, pipe):
    with tempfile.TemporaryDirectory() as folder, pipe:
        os.chdir(folder)
        os.environ.update(PYTHONPATH=package, NUMBA_CACHE_DIR=f"{folder}/cache")
        sys.path.insert(0, package)
        with contextlib.closing(GROUPS[name](__import__("rigloop"))) as group:
            for row in group:
                pipe.send(cells(row, quick))


def rows(names, quick, package):
    for name in names:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.Process(target=work, args=(name, quick, package, theirs))
        worker.start()
        theirs.close()
        with contextlib.suppress(EOFError):
            while True:
                yield ours.recv()
        worker.join()
        if worker.exitcode:
            raise RuntimeError(f"the group {name} failed")


def main(quick, words=("",)):
    names = [name for name in GROUPS if any(word in name for word in words)]
    headings = [
        "What",
        "Size",
        "Cold (CPU s)",
        "Warm",
        "At ten times",
        "Ratio",
        "MB",
        "At ten times",
    ]
    with installed() as package:
        table("Every command and call", headings, rows(names, quick, package))


if __name__ == "__main__":
    main(False, sys.argv[1:] or [""])
