import pickle
import threading

from ctxlab.flows.request import WaveRequest


def test_a_request_takes_nothing_of_the_driver_to_a_dask_worker():
    request = WaveRequest(plan="a large plan", parent="a wave")
    request.run = threading.Lock()  # like a live run, it cannot be pickled
    sent = pickle.loads(pickle.dumps(request))
    assert (sent.plan, sent.parent, sent.run) == (None, None, None)
