package countersign_test

import data.countersign

test_the_unattended_amount_comes_from_data if {
	proposal := {"call": {"name": "issue_refund", "arguments": {"amount": 20}}}

	countersign.large_refund with input as proposal with data.refunds.unattended as 10
	not countersign.large_refund with input as proposal with data.refunds.unattended as 20
}
