package support_test

import data.countersign

# The sets that a refund with these arguments fills.
sets(arguments) := {name | some name, members in decision; count(members) > 0} if {
	decision := countersign.decision with input as {"call": {"name": "issue_refund", "arguments": arguments}}
}

test_a_small_refund_acts if sets({"amount": 100}) == {"act"}

test_a_large_refund_needs_finance if sets({"amount": 500}) == {"ask", "approval"}

test_refunds_stop_at_500 if "block" in sets({"amount": 500.01})

test_an_amount_must_be_a_number if {
	every arguments in [{}, {"amount": null}, {"amount": "5"}] {
		sets(arguments) == {"block"}
	}
}
