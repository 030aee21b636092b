"""Whole commands, in a process of their own, against a hosted server."""

import os
import signal
import ssl

import pytest
import trustme
from aiohttp import web
from fake_hosted import FakeHosted, is_cell, run_cells, write_experiment
from waiting import until

from ctxlab.errors import RefusedError


def test_a_wave_runs_over_tls_only_if_the_certificate_is_trusted(lab):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    trusted = lab.write("authority.pem", authority.cert_pem.bytes())
    with FakeHosted(tls) as server:
        reader = {"use": "openai:some-model", "url": server.url, "retries": 0}
        path = write_experiment(lab.folder, reader)
        with pytest.raises(RefusedError, match="certificate verify failed"):
            run_cells(path)
        assert server.headers == []
        process = lab.start("run", path, env=os.environ | {"SSL_CERT_FILE": str(trusted)})
        _, err = process.communicate()
    assert process.returncode == 0, err
    assert lab.statuses() == {"graded": 6}


def test_sigterm_ends_the_wait_after_a_rate_limit(lab):
    async def limited(body, answer):
        return web.Response(status=429, headers={"Retry-After": "500"}) if is_cell(body) else None

    with FakeHosted() as server:
        server.intercept = limited
        path = write_experiment(lab.folder, {"use": "openai:some-model", "url": server.url})
        process = lab.start("run", path)
        try:
            until(lambda: any(map(is_cell, server.requests)))
            process.send_signal(signal.SIGTERM)
            _, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 1 and "ctxlab rerun" in err and "Traceback" not in err
    assert "graded" not in lab.statuses()
