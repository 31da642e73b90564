"""A policy that reads a graph and a session, with its data."""

POLICY = """
ex:Person rdfs:subClassOf cg:Human .
ex:worksIn rdfs:subPropertyOf cg:hasRole .
ex:north a cg:Role ; cg:hasCapability ex:Chart, ex:Sign .
ex:south a cg:Role ; cg:hasCapability ex:Chart, ex:Sign .
ex:scribe a cg:Agent ; cg:mustActFor true ; cg:hasCapability ex:AnyChart .
ex:porter a cg:Agent ; cg:actsFor ex:ana ; cg:hasCapability ex:AnySign .
ex:clerk a cg:Agent ; cg:hasCapability ex:Order, ex:Repay, ex:Look, ex:Mail, ex:Move .

ex:ThePatient a cg:Entity ; cg:from "$.args.patient" ; cg:class ex:Patient ; cg:key ex:number .
ex:AnyChart a cg:Capability ; cg:covers "chart" ; cg:authorizationLevel cg:Public .
ex:Chart a cg:Capability ; cg:covers "chart" ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about ex:ThePatient ; cg:is cg:Caller ;
              cg:some ( ex:bed [ sh:zeroOrMorePath ex:within ] [ sh:inversePath ex:worksIn ] ) ] .
ex:Sealed a cg:Prohibition ; cg:forbids "chart" ; cg:appliesTo ex:scribe ;
    cg:when [ cg:about ex:ThePatient ; cg:some ex:flag ; cg:is ex:Secret ] .
ex:AnySign a cg:Capability ; cg:covers "sign" ; cg:authorizationLevel cg:Public .
ex:Sign a cg:Capability ; cg:covers "sign" ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:about cg:Requester ; cg:value ex:grade ; cg:atLeast 3 ] .
ex:Order a cg:Capability ; cg:covers "order" ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.cents" ; cg:amountScale 0.01 ; cg:unit "EUR" ; cg:unitFrom "$.args.in" ;
    cg:limit [ cg:about ex:ThePatient ; cg:from ( ex:cover ex:cap ) ] .
ex:Move a cg:Capability ; cg:covers "move" ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:about ex:ThePatient ; cg:every ex:needs ;
               cg:satisfies [ cg:value ex:risk ; cg:atMost 2 ] ] ,
             [ cg:value "$.now" ; cg:during "Mon-Fri 08:00-18:00" ; cg:zone "Europe/Oslo" ] .

ex:Look a cg:Capability ; cg:covers "get_bill", "browse" ; cg:authorizationLevel cg:Public .
ex:bill a cg:Recall ; cg:calls "get_bill" ; cg:window "PT20M"^^xsd:dayTimeDuration ;
    cg:when [ cg:value "@.args.id" ; cg:oneOf [ cg:from "$.args.bill" ] ] .
ex:Repay a cg:Capability ; cg:covers "repay" ; cg:authorizationLevel cg:Public ;
    cg:amountFrom "$.args.sum" ; cg:limit [ cg:from "$.earlier.bill[-1].result.paid" ] .
ex:Mail a cg:Capability ; cg:covers "mail" ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:every "$.args.to[*]" ; cg:satisfies [ cg:anyOf
        [ cg:value "@" ; cg:oneOf "desk", "lab" ; cg:ignoreCase true ] ,
        [ cg:value "@" ; cg:mentionedIn [ cg:from "$.session.said[*]" ] ] ] ] .
ex:web a cg:Recall ; cg:calls "browse" ; cg:window "PT2H"^^xsd:dayTimeDuration .
ex:Careful a cg:Guardrail ; cg:guards "mail" ;
    cg:when [ cg:count "$.earlier.web[*]" ; cg:atLeast 1 ] .
"""

DATA = """
ex:ana a ex:Person ; ex:worksIn ex:north ; ex:grade 2 .
ex:ben a ex:Person ; ex:worksIn ex:south ; ex:grade 4 .
ex:cai a ex:Person ; ex:worksIn ex:south ; ex:grade 1 .
ex:bed1 ex:within ex:north .
ex:bed2 ex:within ex:south .
ex:p1 a ex:Patient ; ex:number "P1" ; ex:bed ex:bed1 ; ex:cover ex:basic ; ex:needs ex:drip .
ex:p2 a ex:Patient ; ex:number "P2" ; ex:bed ex:bed2 ; ex:flag ex:Secret ; ex:needs [ ex:risk 1 ] .
ex:basic ex:cap 50 .
ex:drip ex:risk 3 .
ex:Secret rdfs:label "secret" .
"""
