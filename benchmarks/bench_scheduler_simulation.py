"""A seeded simulation of a fleet with outages: the scheduler beside a round-robin that skips unhealthy agents.

Both sides get the same tasks, outages and luck, and every agent can do every task in the same way. The
scheduler hears of an attempt only in the report of a task that has ended.
"""

import random
import statistics
from collections import Counter, deque
from concurrent.futures import Executor, Future
from functools import partial
from itertools import pairwise

from measuring import Targets

from agent_reach.scheduler import Action, Agent, Attempt, Report, Scheduler, Task

AGENTS, CAPACITY = [f"agent{number}" for number in range(8)], 4
WORKFLOWS = {
    "change_order": ("verify", "load_order", "update_address", "reopen"),
    "refund": ("verify", "load_order", "refund"),
    "track": ("load_order", "track_parcel"),
    "answer": ("search_docs",),
}
TOOLS = sorted({tool for steps in WORKFLOWS.values() for tool in steps})
SECONDS, TASKS_A_SECOND, DRAIN_SECONDS, TICK = 3_600, 1.0, 300, 0.2
STEP_SECONDS, TRIES, STUCK_SECONDS = 2, 3, 20
CALL_FAILS, ANSWER_IS_WRONG = 0.05, 0.03
OUTAGE_SECONDS, CRASHED_SHARE = 300, 0.02
SEEDS, RATES = range(20), (0.0, 0.1, 0.25)


class World:
    """At `rate`, each agent spends that share of its time cut off from one of its tools, and still looks alive.

    A tool is also down for the whole fleet a fifth as often. Crashes, which a health check sees, come at any rate.
    """

    def __init__(self, seed, rate):
        self.seed, self.now, chance = seed, 0.0, random.Random(seed)
        self.arrivals, time = [], 0.0
        while (time := time + chance.expovariate(TASKS_A_SECOND)) < SECONDS:
            kind = chance.choice(list(WORKFLOWS))
            self.arrivals.append(
                (time, Task(f"t{len(self.arrivals)}", {}, {f"{kind}_done": True}, payload=kind))
            )
        self.crashes = {agent: spells(chance, CRASHED_SHARE) for agent in AGENTS}
        self.outages = {agent: spells(chance, rate) for agent in AGENTS}
        self.shared = spells(chance, rate / 5)

    def healthy(self, agent):
        return not any(start <= self.now < end for start, end, _ in self.crashes[agent])

    def is_down(self, agent, tool, time):
        return any(
            start <= time < end and tool == down for start, end, down in self.outages[agent] + self.shared
        )

    def work(self, agent, task):
        """When the task ends, and its report. A step that fails three times is a stuck loop, until a timeout."""
        luck, time, attempts = random.Random(f"{self.seed} {task.task_id}"), self.now, []
        is_wrong = luck.random() < ANSWER_IS_WRONG
        for tool in WORKFLOWS[task.payload]:
            for _ in range(TRIES):
                time += STEP_SECONDS
                attempts.append(
                    Attempt(tool, luck.random() >= CALL_FAILS and not self.is_down(agent, tool, time))
                )
                if attempts[-1].ok:
                    break
            else:
                return time + STUCK_SECONDS, Report(False, attempts=attempts, value="stuck")
        return time, Report(not is_wrong, attempts=attempts, value="wrong" if is_wrong else "completed")


def spells(chance, share):
    found, time = [], 0.0
    while share and (time := time + chance.expovariate(share / (1 - share) / OUTAGE_SECONDS)) < SECONDS:
        found.append((time, time := time + chance.expovariate(1 / OUTAGE_SECONDS), chance.choice(TOOLS)))
    return found


class Fleet(Executor):
    """Runs tasks on the world's clock, and keeps the score."""

    def __init__(self, world):
        self.world, self.running, self.tally, self.waits = world, [], Counter(), []
        self.arrived = {task.task_id: time for time, task in world.arrivals}

    def submit(self, run, task, plan=None):
        future = Future()
        self.running.append((*run(task, plan), future))
        self.tally["dispatched"] += 1
        self.waits.append(self.world.now - self.arrived[task.task_id])
        return future

    def play(self, submit, cycle):
        arrivals = deque(self.world.arrivals)
        for tick in range(round((SECONDS + DRAIN_SECONDS) / TICK)):
            self.world.now = now = tick * TICK
            for _, report, future in [each for each in self.running if each[0] <= now]:
                self.tally[report.value] += 1
                future.set_result(report)
            self.running = [each for each in self.running if each[0] > now]
            while arrivals and arrivals[0][0] <= now:
                submit(arrivals.popleft()[1])
            cycle()


def runner(world, agent):
    return lambda task, plan: world.work(agent, task)


def round_robin(world):
    fleet, queue, turn, busy = Fleet(world), deque(), deque(AGENTS), Counter()

    def cycle():
        skipped = 0
        while queue and skipped < len(turn):
            turn.rotate(-1)
            if world.healthy(agent := turn[-1]) and busy[agent] < CAPACITY:
                busy[agent] += 1
                future = fleet.submit(runner(world, agent), queue.popleft())
                future.add_done_callback(lambda _, agent=agent: busy.subtract([agent]))
                skipped = 0
            else:
                skipped += 1

    fleet.play(queue.append, cycle)
    return fleet


def declared_actions():
    """The model as a user would write it, with the default failure rate."""
    needs = {tool: {before: True} for steps in WORKFLOWS.values() for before, tool in pairwise(steps)}
    needs["load_order"] = {}
    needs["update_address"] = needs["refund"] = {"verify": True, "load_order": True}
    gives = {steps[-1]: {f"{kind}_done": True} for kind, steps in WORKFLOWS.items()}
    return [Action(tool, needs.get(tool), {tool: True} | gives.get(tool, {})) for tool in TOOLS]


def scheduled(world):
    fleet = Fleet(world)
    agents = [
        Agent(
            name,
            declared_actions(),
            runner(world, name),
            capacity=CAPACITY,
            healthy=partial(world.healthy, name),
        )
        for name in AGENTS
    ]
    scheduler, futures = Scheduler(agents, executor=lambda: fleet, clock=lambda: world.now), []
    fleet.play(lambda task: futures.append(scheduler.submit(task)), scheduler.cycle)
    fleet.tally["refused"] = sum(each.done() and each.result().status == "refused" for each in futures)
    return fleet


def measure(side, rate):
    fleets = [side(World(seed, rate)) for seed in SEEDS]
    tally = sum((fleet.tally for fleet in fleets), Counter())
    waits = [wait for fleet in fleets for wait in fleet.waits]
    tasks = sum(len(fleet.arrived) for fleet in fleets)
    failed = (tally["stuck"] + tally["wrong"]) / tally["dispatched"]
    print(
        f"       outages {rate:.0%}, {side.__name__}: {tasks:,} tasks, {tally['dispatched']:,} dispatched, "
        f"{failed:.2%} of them failed, {tally['stuck']:,} stuck, {tally['completed']:,} completed, "
        f"{tally['refused']:,} refused, mean wait {statistics.mean(waits):.1f} s"
    )
    return failed, tally["stuck"], tally["completed"]


if __name__ == "__main__":
    targets = Targets()
    for rate in RATES:
        before, after = measure(round_robin, rate), measure(scheduled, rate)
        where = f"simulation, outages {rate:.0%}"
        targets.check(
            f"{where}: no fewer tasks completed", f"{after[2] - before[2]:+,}", after[2] >= before[2]
        )
        if rate:  # With no outage there is nothing to steer around.
            failures, stuck = (1 - after[place] / before[place] for place in (0, 1))
            cap = 1 - ANSWER_IS_WRONG / before[0]
            print(f"       {where}: failures fall by {failures:.0%}, and wrong answers cap that at {cap:.0%}")
            targets.check(f"{where}: stuck tasks fall by 70%", f"{stuck:.1%}", stuck >= 0.7)
    targets.finish()
