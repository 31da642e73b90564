"""Own properties, pots and scopes, where one line of the fold alone decides."""

POLICY = """
ex:bot a cg:Agent ; ex:desk "north" ; cg:hasCapability ex:open, ex:close, ex:pay .
ex:open a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.args.desk" ; cg:oneOf [ cg:own ex:desk ] ] .
ex:close a cg:Capability ; cg:authorizationLevel cg:Public .
ex:Not-Others a cg:Prohibition ; cg:forbids "close" ;
    cg:when [ cg:value "$.args.desk" ; cg:noneOf [ cg:own ex:desk ] ] .

ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.amount" ;
    cg:budget ex:A-Each, ex:B-Total .
ex:A-Each a cg:Budget ; cg:per "$.args.to" ; cg:limit 100 .
ex:B-Total a cg:Budget ; cg:limit 50 ; cg:shared true .
ex:Ask a cg:Guardrail ; cg:guards "pay" ;
    cg:when [ cg:value "$.args.to" ; cg:oneOf "stranger" ; cg:ifAbsent false ] .

ex:sub a cg:Agent ; cg:actsFor ex:bot ; cg:hasCapability ex:Tip .
ex:Tip a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.tip" ; cg:budget ex:B-Total .
ex:idle a cg:Agent ; cg:actsFor ex:bot .

ex:clerk a cg:Agent ; cg:hasCapability ex:f0, ex:f1, ex:f2, ex:f3, ex:f4, ex:f5 .
""" + "".join(
    f"""ex:f{n} a cg:Capability ; cg:covers "file" ; cg:authorizationLevel cg:Public ;
    cg:limit {n} ; cg:when [ cg:value "$.args.drawer" ; cg:oneOf {n} ] ."""
    for n in range(6)
)


def charged(gate, agent, **args):
    charges = gate.authorize(agent, "pay", args=args).charges()
    return {charge.budget.name: charge.amount for charge in charges}


def test_checks_and_prohibitions_read_the_principals_own_properties(gate):
    verdicts = [
        gate.authorize("bot", name, args={"desk": desk}).verdict
        for name in ("open", "close")
        for desk in ("north", "south")
    ]
    assert verdicts == ["allow", "escalate", "allow", "deny"]


def test_nothing_is_an_amount(gate):
    assert gate.authorize("bot", "pay", args={"amount": 0, "to": "ann"})


def test_a_budget_with_no_pot_hides_no_other_budget(gate):
    findings = gate.authorize("bot", "pay", args={"amount": 60}).findings
    assert [each.rule.partition("#")[2] for each in findings] == ["A-Each", "B-Total"]
    assert charged(gate, "bot", amount=60) == {"B-Total": 60}


def test_a_guardrail_keeps_the_amount_that_an_approval_will_cost(gate):
    assert charged(gate, "bot", amount=7, to="stranger") == {"A-Each": 7, "B-Total": 7}


def test_a_shared_pot_is_charged_the_largest_amount_in_the_chain(gate):
    assert charged(gate, "sub", amount=7, tip=9) == {"B-Total": 9}
    assert charged(gate, "sub", amount=9, tip=7) == {"B-Total": 9}
    assert charged(gate, "idle", amount=7) == {"B-Total": 7}


def test_one_of_many_scoped_capabilities_decides(gate):
    verdicts = [gate.authorize("clerk", "file", 3, args={"drawer": n}).verdict for n in (2, 3, 6)]
    assert verdicts == ["escalate", "allow", "deny"]
