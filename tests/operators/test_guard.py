import httpx
import pytest

from connectors.web.server import serving
from stream.errors import InputError

THRESHOLD = "/monitors/pay/threshold"


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
@pytest.mark.parametrize("token", [None, ""])
def test_it_refuses_to_leave_loopback_without_a_token(rig, address, token, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it would listen"))
    with pytest.raises(InputError, match="needs a token"), serving(rig, address, token):
        pass


def test_a_busy_port_or_a_bad_address_is_explained(rig, url):
    for address, cause in [
        (url, "in use"),
        ("127.0.0.1", "not an address"),
        ("99999", "not an address"),
    ]:
        with pytest.raises(InputError, match=cause), serving(rig, address):
            pass


def test_another_page_can_neither_read_nor_change(rig, api, url):
    for headers in [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "other.test", "Origin": "http://other.test", "Sec-Fetch-Site": "same-origin"},
    ]:
        assert api.put(THRESHOLD, json={"value": 3}, headers=headers).status_code == 403
        assert api.post(f"{THRESHOLD}/undo", headers=headers).status_code == 403
        assert api.get("/incidents", headers=headers).status_code == 403
    assert not rig.controls("pay").audit
    assert api.put(THRESHOLD, json={"value": 3}, headers={"Origin": url}).is_success
    page = httpx.get(url, headers={"Sec-Fetch-Site": "cross-site"})
    assert page.is_success  # A link from Grafana.
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_a_token_guards_all_but_the_page_and_the_probes(rig):
    with serving(rig, "127.0.0.1:0", "s3cret") as url, httpx.Client(base_url=url) as client:
        for path in ("/", "/static/console.js", "/healthz", "/readyz"):
            assert client.get(path).is_success
        for path in ("/api/status", "/metrics"):
            tries = [{}, *({"Authorization": f"Bearer {each}"} for each in ("wrong", "s3cret"))]
            assert [client.get(path, headers=each).status_code for each in tries] == [401, 401, 200]
