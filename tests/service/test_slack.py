import json

import pytest

from tests.service.support import refused
from tests.support import write_policy
from tests.support.service import running
from tests.support.slack import SECRET, buttons_of, mock_slack
from tests.support.team import REFUND, TEAM

IN_SLACK = """
ex:owner cg:slackUser "U000" ; cg:hasRole ex:Finance .
ex:first cg:slackUser "U001" ; cg:hasRole ex:Finance .
ex:second cg:slackUser "U002" ; cg:hasRole ex:Finance .
ex:small cg:covers "refund*" ; cg:budget ex:daily .
ex:daily a cg:Budget ; cg:limit 5050 .
"""


@pytest.fixture
def slack(monkeypatch):
    with mock_slack() as slack:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("CAPGATE_WEBHOOK", slack.url)
        monkeypatch.setenv("CAPGATE_SLACK_SIGNING_SECRET", SECRET)
        monkeypatch.setenv("CAPGATE_CONSOLE_URL", "https://gate.example.com")
        yield slack


@pytest.fixture
def service(slack, tmp_path):
    with running(write_policy(tmp_path, TEAM + IN_SLACK), tmp_path / "ledger.db") as service:
        yield service


@pytest.fixture
def notice(slack, host):
    def notice(**changes):
        host.post("/v1/admit", json=REFUND | changes).raise_for_status()
        post = slack.posts.get(timeout=60)
        assert post.status == 200
        return post.message

    return notice


@pytest.fixture
def press(slack, service):
    def press(message, label, user):
        service.client().post(**slack.press(buttons_of(message)[label], user)).raise_for_status()
        return slack.replies.get(timeout=60).message

    return press


def test_two_people_approve_and_nobody_else(notice, press, host):
    message = notice()
    for user, words in (("U000", "owner cannot answer"), ("U999", "no human with cg:slackUser")):
        reply = press(message, "Approve", user)
        assert (reply["response_type"], reply["replace_original"]) == ("ephemeral", False)
        assert words in reply["text"]
    reply = press(message, "Approve", "U001")
    assert ("1 of 2" in reply["text"], reply["replace_original"]) == (True, False)
    assert "yes already" in press(message, "Approve", "U001")["text"]
    reply = press(message, "Approve", "U002")
    assert ("first, second approved" in reply["text"], reply["replace_original"]) == (True, True)
    assert host.post("/v1/admit", json=REFUND).json()["decision"] == "allow"
    assert "has run" in press(message, "Reject", "U001")["text"]


def test_one_rejection_ends_it(notice, press, host):
    assert "first rejected" in press(notice(), "Reject", "U001")["text"]
    assert host.post("/v1/admit", json=REFUND).json()["status"] == "rejected"


def test_only_slacks_own_fresh_request_counts(notice, slack, service, host):
    message, anybody = notice(), service.client()
    button, address = buttons_of(message)["Approve"], f"/v1/requests/{message['capgate']['id']}"
    real = slack.press(button, "U001")
    for request in (
        slack.press(button, "U001", secret="guess"),
        slack.press(button, "U001", age=400),
        slack.press(button, "U001", age=-400),
        real | {"content": real["content"].replace("U001", "U002")},
        real | {"headers": {}},
    ):
        assert refused(anybody.post(**request)) == (401, "unauthenticated")
    assert anybody.post(**slack.press(button, "U001", actions=[])).status_code == 400
    assert anybody.post(**slack.press(button, "U001", type="shortcut")).status_code == 200
    anybody.post(**slack.press(button | {"value": f"{message['capgate']['id']} 00"}, "U001"))
    assert "not made by the gate" in slack.replies.get(timeout=60).message["text"]
    assert host.get(address).json()["votes"] == []

    anybody.post(**real).raise_for_status()
    service.client("first").post(f"{address}/withdraw").raise_for_status()
    anybody.post(**real)
    assert host.get(address).json()["votes"] == []


def test_a_reply_goes_only_to_slack(notice, slack, service):
    button = buttons_of(notice())["Reject"]
    with mock_slack() as other:
        client = service.client()
        client.post(**slack.press(button, "U001", response_url=f"{other.origin}/actions/1"))
        client.post(**slack.press(button, "U001"))
        assert "was rejected" in slack.replies.get(timeout=60).message["text"]
        assert other.replies.empty()


def test_nobody_overspends_without_being_told(notice, press, host):
    message = notice()
    assert (
        host.post("/v1/admit", json=REFUND | {"args": {"amount": 90}}).json()["status"] == "allowed"
    )
    assert "did not tell you of over-budget" in press(message, "Approve", "U001")["text"]


def test_an_agents_text_stays_text(notice):
    trick = "<!channel> *now* <https://evil.example|here> :smile: \u202e"
    message = notice(
        capability=f"refund{trick}", args={"amount": 5000, trick: trick, "password": "x9"}
    )
    texts = [block["text"] for block in message["blocks"] if block["type"] == "section"]
    assert [text["type"] for text in texts] == ["plain_text", "plain_text", "mrkdwn"]
    assert texts[-1]["text"] == f"<{message['capgate']['url']}|Open in the console>"
    assert texts[1]["text"].count("&lt;!channel&gt; *now*") == 3
    written = json.dumps([message["text"], texts[:2]], ensure_ascii=False)
    assert not any(each in written for each in ("<", ">", "\u202e", "x9"))


def test_what_cannot_be_shown_cannot_be_approved(notice):
    assert list(buttons_of(notice(args={"amount": 5000, "note": "<" * 1000}))) == ["Reject"]
