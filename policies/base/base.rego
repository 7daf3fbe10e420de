# METADATA
# description: The verdict of a profile's binding, and autonomy earned from outcomes.
package countersign.base

profile_verdict := input.binding.verdict if input.binding.source == "profile"

profile_reason := {
	"code": concat("_", ["profile", profile_verdict]),
	"message": concat(" ", ["the profile sets this tool to", profile_verdict]),
}

earned_reason := {"code": "autonomy_earned", "message": message} if {
	input.action.risk_tier == "low"
	input.action.autonomy_allowed == true
	input.outcomes.evaluated >= input.action.minimum_evaluated
	input.outcomes.success_lower_bound >= input.action.minimum_success_lower_bound

	# Not `sprintf`, which calls out of the WASM: this rule runs for most calls that are allowed.
	message := concat(" ", [
		"the action is low risk, and", json.marshal(input.outcomes.successes),
		"of its", json.marshal(input.outcomes.evaluated), "outcomes were successes",
	])
}

# METADATA
# description: |
#   Says what an action still lacks, but only for a call that no rule and no doubt speaks of.
#   That call is an ASK already. In the `ask` set, the same reason would override a team's `act`.
explanation(sets) := {{"code": "no_rule_allows", "message": message} |
	# Not `every`, which `opa build -O1` cannot compile here.
	max([count(reasons) | some reasons in sets]) == 0
	count(input.doubts) == 0
	message := concat(" ", ["no rule allows this call, and", _shortfall])
}

_shortfall := sprintf("the action's risk is %s, not low", [input.action.risk_tier]) if {
	input.action.risk_tier != "low"
} else := "the action does not allow autonomy" if {
	input.action.autonomy_allowed == false
} else := sprintf("the action has %v of the %v outcomes that it needs", [have, need]) if {
	have := input.outcomes.evaluated
	need := input.action.minimum_evaluated
	have < need
} else := sprintf("the action's success lower bound is %v, under the %v that it needs", [have, need]) if {
	have := floor(input.outcomes.success_lower_bound * 1000) / 1000
	need := input.action.minimum_success_lower_bound
}
