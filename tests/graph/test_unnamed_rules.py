from capgate_kg import Gate
from tests.support import write_policy

POLICY = """
ex:bot a cg:Agent ;
    cg:hasCapability [ a cg:Capability ; cg:covers "read_*" ; cg:authorizationLevel cg:Public ] .
[] a cg:Prohibition ; cg:forbids "read_keys" .
"""


def test_a_rule_without_an_iri_is_called_by_what_it_names(tmp_path):
    gate = Gate.load(write_policy(tmp_path, POLICY))
    assert gate.authorize("bot", "read_file").reasons == ("bot holds the grant of read_*",)
    assert gate.authorize("bot", "read_keys").reasons == (
        "read_keys is forbidden by the rule on read_keys",
    )
