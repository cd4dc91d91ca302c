"""The real-time loop, beside REQ/REP paced by loop-rate-limiters and beside an empty paced loop.

The baseline steps the same compiled plant and controller, so only the link and the pacing differ.
"""

import gc
import multiprocessing
import tempfile
from time import perf_counter_ns

import msgpack
import numpy as np
import rigloop
import zmq
from loop_rate_limiters import RateLimiter
from report import table
from rigloop.common import system
from rigloop.hil.timing import Pacer


def _baseline_controller(endpoint, rate):
    controller = rigloop.load("acrobot-swarm", rate)
    socket = zmq.Context().socket(zmq.REP)
    socket.connect(endpoint)
    gc.disable()
    while sample := msgpack.unpackb(socket.recv()):
        socket.send(msgpack.packb(controller.act(*sample)))


def _baseline(rate, seconds):
    plant = rigloop.Simulation(rigloop.load_plant("acrobot", {"rate": rate}), seed=0)
    sent, answered = np.zeros((2, round(rate * seconds)), np.int64)
    with tempfile.TemporaryDirectory() as folder, zmq.Context().socket(zmq.REQ) as socket:
        socket.bind(endpoint := f"ipc://{folder}/baseline")
        spawn = multiprocessing.get_context("spawn")
        other = spawn.Process(target=_baseline_controller, args=(endpoint, rate))
        other.start()
        socket.send(msgpack.packb((plant.measured, 0.0)))
        socket.recv()
        gc.disable()
        limiter = RateLimiter(frequency=rate, warn=False)
        for tick in range(len(sent)):
            limiter.sleep()
            sample = msgpack.packb((plant.measured, plant.applied))
            sent[tick] = perf_counter_ns()
            socket.send(sample)
            command = msgpack.unpackb(socket.recv())
            answered[tick] = perf_counter_ns()
            plant.step(command)
        gc.enable()
        socket.send(msgpack.packb(None))
        other.join()
    shortfall = 1 - len(sent) / (rate * (sent[-1] - sent[0]) / 1e9 + 1)
    errors = abs(np.diff(sent) - 1e9 / rate)
    return (
        shortfall,
        *np.percentile(answered - sent, [50, 99]) / 1e3,
        np.percentile(errors, 99) / 1e3,
    )


def _empty_loop(rate, seconds):
    pacer, ticks, missed = Pacer(rate), 0, 0
    with system.ticking(real_time=True):
        while ticks < rate * seconds:
            skipped = pacer.wait()
            ticks, missed = ticks + skipped + 1, missed + skipped
    return missed / ticks


def main(quick):
    seconds, rows = 10 if quick else 60, []
    for rate in (1000, 5000):
        ours = rigloop.run("acrobot-swarm", rate=rate, duration=seconds)
        if not ours.success:
            rows.append([rate, f"rigloop: no success, fault {ours.fault}", *"----"])
            continue
        latency, error = ours.latency_us, ours.period_error_us.p99
        missed = ours.missed_ticks / ours.ticks
        lost, median, p99, their_error = _baseline(rate, seconds)
        rows += [
            [rate, "rigloop", f"{missed:.3%}", latency.p50, latency.p99, error],
            [rate, "REQ/REP baseline", f"{lost:.3%} slow", median, p99, their_error],
            [rate, "rigloop over baseline", "", latency.p50 / median, "", error / their_error],
            [rate, "empty paced loop", f"{_empty_loop(rate, seconds):.3%}", "", "", ""],
        ]
    headings = ["Hz", "Loop", "Missed", "Latency p50 (µs)", "p99 (µs)", "Period error p99 (µs)"]
    table(f"The loop over {seconds} s", headings, rows)
