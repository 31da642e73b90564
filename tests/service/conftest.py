import pytest

from tests.support import DATA
from tests.support.service import running


@pytest.fixture
def policy(tmp_path):
    """A copy of the refund desk, to edit, with a human who can approve nothing."""
    path = tmp_path / "policy.ttl"
    path.write_text((DATA / "refunds/policy.ttl").read_text() + "\nex:intern a cg:Human .\n")
    return path


@pytest.fixture
def service(policy, tmp_path):
    with running(policy, tmp_path / "ledger.db") as service:
        yield service


@pytest.fixture
def agent(service):
    return service.client("refund-agent")


@pytest.fixture
def lead(service):
    return service.client("finance-lead")


@pytest.fixture
def host(service):
    return service.client(host="backend")
