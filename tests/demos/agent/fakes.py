"""A player on a clock that the test moves, whose demos do what the test says."""

from demos.agent import player
from demos.agent.journal import Journal
from demos.agent.machine import Machine
from demos.agent.plans import Plans
from demos.agent.protocol import Entry, Plan, RunEnd
from demos.agent.run import Rules

TICK = 0.25
LOADING = 2


class FakeRun:
    """Loads for two seconds, then works until it is told how to end."""

    def __init__(self, machine, entry, *_):
        self.entry, self.end = entry, None
        self.began = self.last_work = machine.uptime()
        self.first_work = None

    def under_way(self, now):
        return self.first_work is not None

    def stop(self, now):
        self.end = RunEnd(self.entry.demo, "stopped")

    def outcome(self, now):
        if now - self.began >= LOADING:
            self.first_work, self.last_work = self.first_work or now, now
        return self.end


class Rig:
    def __init__(self, folder, monkeypatch):
        self.folder, self.boots = folder, 0
        self.reboots_asked = 0
        # Of each start: the time, and the demo.
        self.starts = []
        self.crashing = set()
        monkeypatch.setattr(player, "Run", FakeRun)
        monkeypatch.setattr(player, "reboot_soon", self._reboot_soon)
        self.boot()

    def _reboot_soon(self):
        self.reboots_asked += 1

    def boot(self):
        self.now, self.boots = 1.0, self.boots + 1
        self.machine = Machine(str(self.folder))
        self.machine.boot, self.machine.uptime = f"boot{self.boots}", lambda: self.now
        self.machine.ram = str(self.folder / f"ram{self.boots}")
        for path in (self.machine.ram, self.machine.card):
            (self.folder / path).mkdir(parents=True, exist_ok=True)
        self.start_agent()

    def start_agent(self):
        self.journal = Journal(self.machine)
        self.player = player.Player(self.machine, self.journal, Rules([], []), print, self._started)
        self.plans = Plans(self.machine, self.player)
        self.player.notice_reset()

    def _started(self, entry):
        self.starts.append((self.now, entry.demo))
        if entry.demo in self.crashing:
            self.player.run.end = RunEnd(entry.demo, "crashed", 139)

    def play(self, plan, **how):
        self.plans.play(plan, **how)
        self.plans.store()
        self.wait(TICK)

    def wait(self, seconds):
        for _ in range(int(seconds / TICK)):
            self.now += TICK
            self.player.step(self.now, may_start=True)
            self.plans.tick(self.now)

    def end_demo(self, cause, **more):
        self.player.run.end = RunEnd(self.player.run.entry.demo, cause, **more)
        self.wait(TICK)

    @property
    def demos(self):
        return [demo for _, demo in self.starts]


def entry(demo, seconds=None, **more):
    return Entry(demo, "/", [f"./{demo}"], seconds=seconds, **more)


def show(*demos, seconds=10, **more):
    return Plan.playlist([entry(demo, seconds, **more) for demo in demos], False, entry("spare"))


def once(demo, seconds=None, **more):
    return Plan(f"once-{demo}", [entry(demo, seconds, **more)])
