import asyncio
import threading
import weakref

import pytest

from evalkeel.runners.batching import Batcher
from evalkeel.runners.errors import Failure, ModelError


def submit_all(batcher, items):
    async def gather():
        return await asyncio.gather(*map(batcher.submit, items), return_exceptions=True)

    return asyncio.run(asyncio.wait_for(gather(), 20))


def test_concurrent_calls_become_batches_on_one_thread_from_any_loop():
    batches, threads = [], set()

    def double(items):
        batches.append(items)
        threads.add(threading.current_thread())
        return [item * 2 for item in items]

    batcher = Batcher(double, size=4)
    assert submit_all(batcher, range(6)) == [0, 2, 4, 6, 8, 10]
    assert submit_all(batcher, [7]) == [14]
    assert batches == [[0, 1, 2, 3], [4, 5], [7]]
    assert len(threads) == 1
    assert threading.current_thread() not in threads


def test_an_error_among_the_results_is_for_its_item_alone():
    error = ValueError("odd")
    batcher = Batcher(lambda items: [error if item % 2 else item for item in items], size=8)
    assert submit_all(batcher, range(3)) == [0, error, 2]


def test_an_item_that_breaks_its_batch_fails_alone():
    results = submit_all(Batcher(lambda items: [6 // n for n in items], 8), [1, 2, 0, 3, 6])
    assert isinstance(results.pop(2), ZeroDivisionError)
    assert results == [6, 3, 2, 1]


@pytest.mark.parametrize("error", [ModelError("busy", Failure.THROTTLED), ConnectionError()])
def test_a_failure_of_the_service_is_not_tried_again_in_halves(error):
    calls = []

    def fail(items):
        calls.append(items)
        raise error

    assert [type(e) for e in submit_all(Batcher(fail, 8), range(4))] == [type(error)] * 4
    assert len(calls) == 1


def test_too_few_results_are_never_paired_with_the_wrong_items():
    results = submit_all(Batcher(lambda items: items[1:], 8), range(3))
    assert [str(error) for error in results] == ["a batch of 3 gave 2 results."] * 3


@pytest.mark.parametrize("kind", [StopIteration, SystemExit])
def test_no_exception_leaves_a_caller_waiting(kind):
    def fail(items):
        raise kind

    assert [type(e) for e in submit_all(Batcher(fail, 8), range(2))] == [RuntimeError] * 2


def test_items_whose_callers_gave_up_are_not_worked_on():
    seen, started, release = [], threading.Event(), threading.Event()

    def work(items):
        started.set()
        release.wait()
        seen.extend(items)
        return items

    async def give_up_on_two():
        batcher = Batcher(work, 1)
        calls = [asyncio.ensure_future(batcher.submit(n)) for n in range(3)]
        await asyncio.to_thread(started.wait)
        calls[0].cancel(), calls[1].cancel()
        await asyncio.wait(calls[:2])
        release.set()
        return await calls[2]

    assert asyncio.run(give_up_on_two()) == 2
    assert seen == [0, 2]


def test_a_dropped_batcher_lets_go_of_its_work():
    class Model:
        def __call__(self, items):
            return items

    model, released = Model(), threading.Event()
    weakref.finalize(model, released.set)
    assert submit_all(Batcher(model, 2), [1]) == [1]
    del model
    assert released.wait(20)
