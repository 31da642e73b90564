"""The review tools, on logins and groups."""

import json

import pytest

from capgate_kg import Gate
from tests.support import run_cli, write_policy
from tests.support.team import TEAM

BOUND = TEAM + 'ex:no a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:Finance .'


def changes(tmp_path, old, new):
    paths = write_policy(tmp_path, old, "old.ttl"), write_policy(tmp_path, new, "new.ttl")
    found = json.loads(run_cli("diff", *paths, "--format", "json").stdout)["changes"]
    return [f"{each['effect']}: {each['text']}" for each in found]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (TEAM, TEAM + 'ex:first cg:login "x" .', 'widens: can now sign in as "x"'),
        (TEAM + 'ex:auditor cg:login "x" .', TEAM, 'widens: can now sign in as "auditor"'),
        (TEAM, TEAM + 'ex:first cg:slackUser "U12" .', 'widens: can now answer in Slack as "U12"'),
        (TEAM, TEAM.replace('"finance"', '"all"'), "may-widen: can now get role Finance from"),
        (TEAM, TEAM.replace('cg:group "finance" ;', ""), "may-narrow: can no longer get role"),
        (TEAM, TEAM.replace("cg:approvals 2 ;", ""), "may-widen: with Finance on loan"),
        (BOUND, BOUND.replace('cg:group "finance" ;', ""), 'may-widen: in group "finance", is no'),
    ],
)
def test_diff_shows_who_can_now_get_in(tmp_path, old, new, change):
    found = changes(tmp_path, old, new)
    assert any(each.startswith(change) for each in found), found


def test_a_groups_role_needs_no_lender_and_no_listed_holder(tmp_path):
    def lints(turtle):
        return str(Gate.load(write_policy(tmp_path, turtle)).lint())

    assert "no-lender" not in lints(TEAM)
    assert "too-few-approvers" not in lints(TEAM)
    assert "too-few-approvers" in lints(TEAM.replace('cg:group "finance" ;', ""))
