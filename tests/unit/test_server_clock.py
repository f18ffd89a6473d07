"""What a process makes of the database's time. A lease is safe only if it never errs behind."""

from random import Random

import pytest

from app.storage.backends.postgresql import ServerClock


class Machine:
    def __init__(self, off):
        self.true, self.monotonic, self.wall = 1e6, 5.0, 1e6 + off
        self.clock = ServerClock((lambda: self.monotonic, lambda: self.wall))

    def pass_time(self, seconds):
        self.true += seconds
        self.monotonic += seconds
        self.wall += seconds

    def ask(self, there, back):
        def exchange():
            self.pass_time(there)
            told = self.true
            self.pass_time(back)
            return told

        assert self.clock.set_by(exchange) == self.true - back

    def ahead(self):
        return self.clock() - self.true


@pytest.mark.parametrize("off", [0, 600, -600])
def test_it_is_never_behind_and_no_further_ahead_than_an_exchange_took(off):
    chance, machine = Random(off), Machine(off)
    for _ in range(2000):
        there, back = (chance.choice((0, 1, 4, 64, 2048)) / 1024 for _ in "ab")
        machine.ask(there, back)
        machine.pass_time(chance.randrange(30))
        assert 0 <= machine.ahead() <= there + back

        # One of the two local clocks goes wrong.
        seconds = chance.randrange(1, 900)
        match chance.choice(("set back", "set forward", "suspended", "neither")):
            case "set back":
                machine.wall -= seconds
            case "set forward":
                machine.wall += seconds
            case "suspended":
                machine.true += seconds
                machine.wall += seconds
        assert machine.ahead() >= 0


def test_slow_exchange_does_not_spoil_a_quick_one():
    machine = Machine(600)
    machine.ask(0.25, 0.25)
    machine.ask(8, 0)
    assert machine.ahead() == 0.25


@pytest.mark.parametrize("step", [60, -60])
def test_it_follows_the_server_when_that_is_set(step):
    machine = Machine(0)
    machine.ask(0.25, 0.25)
    machine.true += step
    machine.ask(0.25, 0.25)
    assert machine.ahead() == 0.25
