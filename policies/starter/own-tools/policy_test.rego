package countersign_test

import data.countersign

proposal := {"call": {"name": "some_tool", "arguments": {}}}

test_an_allowed_tool_acts if {
	count(countersign.act) == 1 with input as proposal with data.tools.allowed as ["some_tool"]
}

test_a_blocked_tool_is_blocked if {
	count(countersign.block) == 1 with input as proposal with data.tools.blocked as ["some_tool"]
}
