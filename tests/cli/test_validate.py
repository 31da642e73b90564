import json

from rdflib import SH, Graph

from tests.support import DATA, write_policy

TWO_SLIPS = """\
ex:a a cg:Agent ; cg:hasCapability ex:pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limt 5 .
ex:b a cg:Agent ; cg:hasRole ex:Missing .
"""
UNHELD = "ex:a a cg:Agent . ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ."


def test_a_good_policy(cli):
    code, out, _ = cli("validate", "-p", DATA / "support")
    report = json.loads(out)
    assert (code, report["valid"], report["problems"]) == (0, True, [])
    assert report["policy"] in cli("validate", DATA / "support", "--format", "text").out


def test_every_problem_comes_at_once(cli, tmp_path):
    path = write_policy(tmp_path, TWO_SLIPS)
    code, out, _ = cli("validate", path)
    report = json.loads(out)
    assert (code, report["valid"]) == (1, False)
    assert [(p["file"], p["line"]) for p in report["problems"]] == [(str(path), 6), (str(path), 7)]
    code, out, _ = cli("validate", path, "--format", "text")
    assert (code, out.splitlines()[-1]) == (1, "not valid: 2 problems")
    assert "did you mean cg:limit?" in out


def test_the_shacl_report_is_turtle(cli, tmp_path):
    for policy, results in ((DATA / "support", 0), (write_policy(tmp_path, TWO_SLIPS), 2)):
        code, out, _ = cli("validate", policy, "--format", "shacl")
        report = Graph().parse(data=out, format="turtle")
        assert [each.toPython() for each in report.objects(None, SH.conforms)] == [not results]
        assert (code, len(list(report.objects(None, SH.result)))) == (min(results, 1), results)


def test_warnings_fail_only_when_strict(cli, tmp_path):
    path = write_policy(tmp_path, UNHELD)
    code, out, _ = cli("validate", path)
    assert code == 0
    assert json.loads(out)["warnings"][0]["code"] in cli("validate", path, "--format", "text").out
    for format in ("text", "json", "shacl"):
        assert cli("validate", path, "--strict", "--format", format).code == 1
