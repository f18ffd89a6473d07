"""Whatever the timing, each request is served once, and before its thread goes on."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

from app.engine.core.request_groups import RequestGroups


def test_each_request_is_served_once_by_one_group_at_a_time():
    groups, serving, served = RequestGroups(), threading.Lock(), []

    def serve(group):
        is_alone = serving.acquire(blocking=False)
        time.sleep(group[0].pause)
        served.append((is_alone, [request.run_id for request in group]))
        for request in group:
            request.times += 1
        serving.release()
        if group[0].fails:
            raise KeyError

    def ask(seed):
        chance = random.Random(seed)
        pause, fails = chance.choice((0, 0.001)), chance.random() < 0.2
        request = SimpleNamespace(run_id=chance.randrange(200), pause=pause, fails=fails, times=0)
        with suppress(KeyError):
            groups.join(request, serve)
        return request.times

    with ThreadPoolExecutor(100) as threads:
        assert {*threads.map(ask, range(2000))} == {1}
    assert all(is_alone and len({*runs}) == len(runs) <= 64 for is_alone, runs in served)
    assert 1 < len(served) < sum(len(runs) for _, runs in served) == 2000
