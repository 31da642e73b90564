POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:Files, ex:Shell, ex:Look, ex:Pay, ex:Fetch .
ex:ann a cg:Human ; cg:hasCapability ex:All .
ex:bob a cg:Human ; cg:hasCapability ex:All .
ex:All a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public .
ex:Files a cg:Capability ; cg:covers "Read", "Write", "Edit" ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.facts.target.in_project" ; cg:oneOf true ] .
ex:Shell a cg:Capability ; cg:covers "Bash" ; cg:authorizationLevel cg:Public ; cg:budget ex:Runs ;
    cg:check [ cg:value "$.args.command" ; cg:oneOf "ls", "pwd", "git push" ;
               cg:message "This command is not on the list." ] .
ex:Runs a cg:Budget ; cg:maxCalls 100 .
ex:Look a cg:Capability ; cg:covers "mcp__shop__order" ; cg:authorizationLevel cg:Public .
ex:Fetch a cg:Capability ; cg:covers "WebFetch" ; cg:authorizationLevel cg:Admin .
ex:Orders a cg:Recall ; cg:calls "mcp__shop__order" .
ex:Pay a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.args.to" ; cg:mentionedIn [ cg:from "$.session.said[*]" ] ] ,
             [ cg:some "$.earlier.Orders[*].result.paid" ; cg:oneOf false ] .
ex:Pushing a cg:Guardrail ; cg:guards "Bash" ; cg:message "git push publishes code" ;
    cg:when [ cg:value "$.args.command" ; cg:like "git push*" ] .
ex:Keys a cg:Prohibition ; cg:forbids "Read", "Write", "Edit" ;
    cg:when [ cg:value "$.args.file_path" ; cg:like "*.key" ] .
"""


def event(name="PreToolUse", tool="Bash", args=None, **more):
    fields = {"hook_event_name": name, "session_id": "s", "tool_use_id": "1", "cwd": "/srv/app"}
    call = {"tool_name": tool, "tool_input": {"command": "make"} if args is None else args}
    return {**fields, "permission_mode": "auto", **call, **more}


def story(send, **more):
    """What a session must have seen before `pay` is allowed."""
    order = {"tool": "mcp__shop__order", "args": {}, **more}
    result = [{"type": "text", "text": '{"paid": false}'}]
    assert send(event("UserPromptSubmit", prompt="Pay kim", **more)) == ("pass", "")
    assert send(event(**order)) == ("pass", "")
    assert send(event("PostToolUse", **order, tool_response=result)) == ("pass", "")
