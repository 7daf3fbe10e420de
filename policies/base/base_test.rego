package countersign.base_test

import data.countersign.base

action := {"risk_tier": "low", "autonomy_allowed": true, "minimum_evaluated": 8, "minimum_success_lower_bound": 0.6}

outcomes := {"evaluated": 8, "successes": 8, "failures": 0, "success_lower_bound": 0.676}

earned := {"action": action, "outcomes": outcomes, "binding": {"source": "request", "verdict": null}, "doubts": []}

# The codes in each set that has any. Not a function, which plain `opa build` would try to make an entrypoint.
codes[name] contains reason.code if {
	some name, reasons in data.countersign.decision
	some reason in reasons
}

changed(changes) := object.union(earned, changes)

test_evidence_earns_act if codes == {"act": {"autonomy_earned"}} with input as earned

test_a_minimum_may_be_met_exactly if {
	codes == {"act": {"autonomy_earned"}} with input as changed({"action": {"minimum_success_lower_bound": 0.676}})
}

test_each_requirement_is_needed if {
	every change in [
		{"risk_tier": "medium"},
		{"autonomy_allowed": false},
		{"minimum_evaluated": 9},
		{"minimum_success_lower_bound": 0.677},
	] {
		codes == {"ask": {"no_rule_allows"}} with input as changed({"action": change})
	}
}

test_a_call_with_no_action_gets_no_reason if codes == {} with input as changed({"action": null, "binding": null})

test_a_doubt_is_explanation_enough if {
	codes == {} with input as changed({"action": {"risk_tier": "high"}, "doubts": ["target_mismatch"]})
}

test_a_profile_sets_the_verdict if {
	every verdict in ["act", "ask", "block"] {
		changes := {"action": {"risk_tier": "high"}, "binding": {"source": "profile", "verdict": verdict}}
		codes == {verdict: {concat("_", ["profile", verdict])}} with input as changed(changes)
	}
}

test_a_request_cannot_set_the_verdict if {
	codes == {} with input as changed({"action": null, "binding": {"verdict": "act"}})
}
