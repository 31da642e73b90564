from capgate_kg import Gate
from tests.support import write_policy


def test_among_many_scopes_the_finding_explains_the_one_that_nearly_applied(tmp_path):
    turtle = "".join(
        f"""
        ex:bot a cg:Agent ; cg:hasCapability ex:get{n:02} .
        ex:get{n:02} a cg:Capability ; cg:covers "get" ; cg:authorizationLevel cg:Public ;
            cg:when [ cg:value "$.args.kind" ; cg:oneOf "kind{n}" ] ,
                    [ cg:value "$.args.size" ; cg:atMost 5 ] .
        """
        for n in range(30)
    )
    gate = Gate.load(write_policy(tmp_path, turtle))
    (finding,) = gate.authorize("bot", "get", args={"kind": "kind20", "size": 6}).findings
    assert (finding.code, finding.rule) == ("out-of-scope", "https://example.org/test#get20")
    assert gate.authorize("bot", "get", args={"kind": "other", "size": 1}).findings
