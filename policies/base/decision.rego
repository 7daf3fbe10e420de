# Declares the four sets and the entrypoint. Not a METADATA block: a package has only one, and it is the team's.
package countersign

import data.countersign.base

block contains base.profile_reason if base.profile_verdict == "block"

ask contains base.profile_reason if base.profile_verdict == "ask"

act contains base.profile_reason if base.profile_verdict == "act"

act contains base.earned_reason

# Declares the set for bundles that add nothing to it.
approval contains term if some term in []

# METADATA
# description: What the gateway reads.
# entrypoint: true
decision := {
	"block": block,
	"ask": ask | base.explanation([block, ask, act, approval]),
	"act": act,
	"approval": approval,
}
