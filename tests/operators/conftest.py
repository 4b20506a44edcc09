import httpx
import pytest

from connectors.web.server import serving
from tests.operators.rig import Rig, ToldSettings


@pytest.fixture
def rig():
    """Its monitors have seen enough to trust their clock."""
    rig = Rig(pay=ToldSettings(threshold=6), login=ToldSettings(threshold=20))
    rig.calm(5)
    return rig


@pytest.fixture
def url(rig):
    with serving(rig, "127.0.0.1:0") as url:
        yield url


@pytest.fixture
def api(url):
    with httpx.Client(base_url=f"{url}/api", trust_env=False, timeout=60) as client:
        yield client
