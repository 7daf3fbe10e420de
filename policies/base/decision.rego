# Declares the five sets and the entrypoint. Not a METADATA block: a package has only one, and it is the team's.
package countersign

import data.countersign.base
import data.countersign.base.guard

block contains base.profile_reason if base.profile_verdict == "block"

ask contains base.profile_reason if base.profile_verdict == "ask"

ask contains reason if {
	input.binding.effect
	some reason in guard.ask
}

act contains base.profile_reason if base.profile_verdict == "act"

act contains base.earned_reason

act contains reason if {
	input.binding.effect
	some reason in guard.act
}

# These declare the sets for bundles that add nothing to them.
approval contains term if some term in []

budget contains charge if some charge in []

# METADATA
# description: What the gateway reads.
# entrypoint: true
decision := {
	"block": block,
	"ask": ask | base.explanation([block, ask, act, approval]),
	"act": act,
	"approval": approval,
	# As text, which keeps every digit of an amount on its way out of the WASM.
	"budget": [json.marshal(charge) | some charge in budget],
}
